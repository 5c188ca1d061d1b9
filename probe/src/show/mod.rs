//! A profile for people to read: answers first, then every value with its origin.

mod glance;

pub use glance::above_peak;

use crate::output::table;
use crate::units;
use gpu_consts::{Architecture, Field};
use gpu_consts_core::internal::{Unit, features};
use gpu_consts_data::{Origin, ProfileFile};

const UNKNOWNS_PER_LINE: usize = 3;

/// Sources are long, so values cite them by number.
#[derive(Default)]
struct Sources<'a>(Vec<&'a str>);

impl<'a> Sources<'a> {
    fn cite(&mut self, origin: Origin<'a>) -> String {
        let Origin::Published(source) = origin else { return origin.to_string() };
        if !self.0.contains(&source) {
            self.0.push(source);
        }
        format!("published [{}]", self.0.iter().take_while(|&&known| known != source).count() + 1)
    }
}

pub fn page(file: &ProfileFile) -> String {
    let mut sources = Sources::default();
    let family = Architecture::find(file.compute_capability)
        .map(|row| format!(" ({})", row.family()))
        .unwrap_or_default();
    let title = format!(
        "{}: {}, compute capability {}{family}",
        file.name, file.device_name, file.compute_capability
    );
    let answers = glance::answers(file).into_iter().map(|(topic, answer, fields)| {
        let origins =
            fields.iter().filter_map(|&field| file.resolve(field)).map(
                |(_, origin)| match origin {
                    Origin::Measured(_) => "measured".to_owned(),
                    origin => sources.cite(origin),
                },
            );
        let mut origins: Vec<String> =
            if fields.is_empty() { vec!["derived".to_owned()] } else { origins.collect() };
        origins.dedup();
        [topic.to_owned(), answer, origins.join("\n")]
    });
    let parts = [
        title,
        table(answers.collect::<Vec<_>>()),
        winners(file),
        table(values(file, &mut sources)),
        unknowns(file),
        notes(file, &sources),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn values<'a>(file: &'a ProfileFile, sources: &mut Sources<'a>) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    for &field in Field::ALL {
        let mut value = units::of(file, field);
        let origin =
            match (file.resolve(field), file.measured.get(&field), file.inconclusive.get(&field)) {
                (Some((number, origin)), ..) => {
                    if field.row().unit == Unit::Bytes && number >= 1024 {
                        value += &format!(" ({number})");
                    }
                    let overruled = file.queried.get(&field).filter(|&&answer| answer != number);
                    sources.cite(origin)
                        + &overruled
                            .map(|answer| format!("; the driver says {answer}"))
                            .unwrap_or_default()
                }
                (None, Some(_), _) => "measured; the limit was not reached".to_owned(),
                (None, None, Some(reason)) => format!("inconclusive: {reason}"),
                (None, None, None) => continue,
            };
        let kept = file.kept.get(&field).map(|conditions| {
            format!("; kept from an earlier record ({})", units::conditions(conditions))
        });
        rows.push([field.key().to_owned(), value, origin + &kept.unwrap_or_default()]);
    }
    if let Some(kind) = &file.memory_type {
        rows.push([
            "memory_type".to_owned(),
            kind.value.clone(),
            sources.cite(Origin::Published(&kind.source)),
        ]);
    }
    let own = file.constants.iter().map(|(key, value)| {
        [
            format!("constants.{key}"),
            gpu_consts_data::render::json::value(Some(value)),
            "your own".to_owned(),
        ]
    });
    rows.into_iter().chain(own).collect()
}

fn winners(file: &ProfileFile) -> String {
    table(file.tuned.iter().map(|(name, winner)| {
        let conditions =
            [units::conditions(&winner.conditions)].into_iter().chain(winner.compiler.clone());
        [
            format!("tuned.{name}"),
            format!("{}\n{}", units::winner(winner), conditions.collect::<Vec<_>>().join(", ")),
        ]
    }))
}

fn unknowns(file: &ProfileFile) -> String {
    let is_carveout = |field: Field| Field::L1_AT_CARVEOUT.iter().any(|&(_, known)| known == field);
    let lacks_clusters =
        features(&file.profile()).is_some_and(|features| features.max_cluster_blocks == 0);
    let is_absent = |field: Field| field == Field::ClusterSharedLatencyCycles && lacks_clusters;
    let is_open = |&&field: &&Field| {
        let was_tried =
            file.measured.contains_key(&field) || file.inconclusive.contains_key(&field);
        field.row().measured.is_some()
            && !is_carveout(field)
            && !is_absent(field)
            && !was_tried
            && file.value(field).is_none()
    };
    let keys: Vec<&str> = Field::ALL.iter().filter(is_open).map(|field| field.key()).collect();
    let heading = match file.compute_capability.major {
        _ if keys.is_empty() => return String::new(),
        ..5 => "Unknown; `probe record` measures only from compute capability 5.0 on:",
        _ => "Unknown, as nobody has measured them; `probe record -o FILE` on such a GPU would:",
    };
    let cells =
        |keys: &[&str]| keys.iter().map(|key| format!("{key}: unknown")).collect::<Vec<_>>();
    format!("{heading}\n{}", table(keys.chunks(UNKNOWNS_PER_LINE).map(cells)))
}

fn notes(file: &ProfileFile, sources: &Sources<'_>) -> String {
    let measured = Some(units::conditions(&file.conditions)).filter(|text| !text.is_empty());
    let notes = [("queried", file.source.clone()), ("measured", measured)];
    let notes = notes.into_iter().filter_map(|(label, text)| Some([label.to_owned(), text?]));
    let cited =
        (1..).zip(&sources.0).map(|(number, source)| [format!("[{number}]"), source.to_string()]);
    table(notes.chain(cited))
}

/// The short table that ends a record.
pub fn measured_summary(file: &ProfileFile) -> String {
    use Field::*;
    let levels = [
        (
            "shared",
            [Some(SharedPerSmBytes), None, Some(SharedLatencyCycles), Some(SharedReadMbPerS)],
        ),
        ("L1", [L1CacheBytes, CacheLineBytes, L1LatencyCycles, L1ReadMbPerS].map(Some)),
        (
            "texture",
            [Some(TextureL1Bytes), Some(TextureL1LineBytes), Some(TextureL1LatencyCycles), None],
        ),
        (
            "constant",
            [Some(ConstantL1Bytes), Some(ConstantL1LineBytes), Some(ConstantL1LatencyCycles), None],
        ),
        ("L2, near", [L2SegmentBytes, L2LineBytes, L2LatencyCycles, L2ReadMbPerS].map(Some)),
        ("L2, all", [Some(L2CacheBytes), None, Some(L2FarLatencyCycles), None]),
        ("DRAM", [MemoryBytes, DramFetchBytes, DramLatencyCycles, DramReadMbPerS].map(Some)),
        ("host, mapped", [None, None, Some(MappedLatencyCycles), Some(MappedReadMbPerS)]),
    ];
    // Sizes that the driver knows stand beside what was measured, but no value from a table does.
    let is_own =
        |field: &Field| file.measured.contains_key(field) || file.queried.contains_key(field);
    let cell = |field: Option<Field>| {
        field.filter(is_own).map_or("-".to_owned(), |field| units::of(file, field))
    };
    let rows = levels
        .map(|(level, fields)| [level.to_owned()].into_iter().chain(fields.map(cell)).collect());
    let header: Vec<String> =
        ["", "size", "line or fetch", "latency", "read"].map(String::from).into();
    let flags: String = above_peak(file).iter().map(|flag| format!("\nwarning: {flag}")).collect();
    format!(
        "{}\nsector {}; DRAM write {}, copy {}\n{} values measured, {} inconclusive; `probe show` lists all{flags}",
        table([header].into_iter().chain(rows)),
        cell(Some(SectorBytes)),
        cell(Some(DramWriteMbPerS)),
        cell(Some(DramCopyMbPerS)),
        file.measured.len(),
        file.inconclusive.len()
    )
}

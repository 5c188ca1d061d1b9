//! The block, grid and cluster of one launch, by the spec's expressions and the profile's limits.

use super::source::{Case, Shape};
use crate::cuda::Geometry;
use crate::tune::expression::Division;
use crate::tune::space::{Formula, Space};
use anyhow::Result;
use gpu_consts::{Profile, Shared, fit};
use gpu_consts_core::internal::features;
use gpu_consts_data::spec::{LARGEST_BLOCK, LARGEST_CLUSTER, LARGEST_GRID, Launch, Line};

const OF_GRIDS: Division = Division::MustBeExact(
    "part of the problem would be left out; use ceil_div, or rule it out with `require`",
);

pub struct Formulas {
    when: Option<Formula>,
    block: Vec<Formula>,
    grid: Vec<Formula>,
    cluster: Vec<Formula>,
    shared_bytes: Option<Formula>,
}

/// An error that says why a launch is impossible on this GPU, which is no mistake in the spec.
#[derive(Debug)]
pub struct Obstacle(pub String);

impl Formulas {
    pub fn parse(space: &Space<'_>, launch: &Launch) -> Result<Self> {
        let parse = |line: &Line| space.formula(line);
        Ok(Self {
            when: launch.when.as_ref().map(parse).transpose()?,
            block: launch.block.iter().map(parse).collect::<Result<_>>()?,
            grid: launch.grid.iter().map(parse).collect::<Result<_>>()?,
            cluster: launch.cluster.iter().map(parse).collect::<Result<_>>()?,
            shared_bytes: launch.shared_bytes.as_ref().map(parse).transpose()?,
        })
    }

    /// `None` if `when` leaves the launch out.
    pub fn shape(&self, profile: &Profile, case: Case<'_>) -> Result<Option<Shape>> {
        let values = |formulas: &[Formula], division: Division| -> Result<Vec<i64>> {
            let value = |formula: &Formula| {
                case.space.evaluate(formula, case.point, &case.workload.sizes, division)
            };
            formulas.iter().map(value).collect()
        };
        if values(self.when.as_slice(), Division::Truncates)? == [0] {
            return Ok(None);
        }
        let block = sides("block", &values(&self.block, Division::Truncates)?, LARGEST_BLOCK)?;
        let shared_bytes =
            values(self.shared_bytes.as_slice(), Division::Truncates)?.pop().unwrap_or(0);
        let dynamic_shared_bytes = u32::try_from(shared_bytes).map_err(|_| {
            Obstacle(format!("a block cannot have {shared_bytes} bytes of shared memory"))
        })?;
        let needs = gpu_consts::Launch::new(block.iter().product::<u32>() as usize);
        let needs = needs.shared_bytes(dynamic_shared_bytes as usize).shared(Shared::OptIn);
        // What cannot launch anyway need not divide the problem.
        fit(profile, &needs).map_err(|misfit| Obstacle(misfit.to_string()))?;
        let grid = sides("grid", &values(&self.grid, OF_GRIDS)?, LARGEST_GRID)?;
        let cluster =
            sides("cluster", &values(&self.cluster, Division::Truncates)?, LARGEST_CLUSTER)?;
        // A kernel that asks for its cluster's rank needs even one of a single block.
        let has_clusters = features(profile).is_none_or(|features| features.max_cluster_blocks > 0);
        if cluster != [1; 3] && !has_clusters {
            return Err(Obstacle("this GPU has no clusters, which need sm_90".to_owned()).into());
        }
        if grid.iter().zip(cluster).any(|(blocks, side)| blocks % side != 0) {
            return Err(Obstacle(format!(
                "the grid {grid:?} is no multiple of the cluster {cluster:?}"
            ))
            .into());
        }
        let cluster = (has_clusters && !self.cluster.is_empty()).then_some(cluster);
        Ok(Some(Shape { geometry: Geometry { grid, block, dynamic_shared_bytes }, cluster }))
    }
}

fn sides(name: &str, values: &[i64], largest: [i64; 3]) -> Result<[u32; 3], Obstacle> {
    let mut sides = [1; 3];
    for (index, &value) in values.iter().enumerate() {
        if !(1..=largest[index]).contains(&value) {
            let (axis, most) = (["x", "y", "z"][index], largest[index]);
            return Err(Obstacle(format!(
                "the {name}'s {axis} is {value}, and must be from 1 to {most}"
            )));
        }
        sides[index] = value as u32;
    }
    Ok(sides)
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Obstacle {}

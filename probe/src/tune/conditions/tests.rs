use super::super::expression::{Meaning, Names, parse};
use super::super::space::CapturedNumbers;
use super::*;
use gpu_consts_data::expression::Division;
use gpu_consts_data::spec::Spec;
use gpu_consts_data::{builtin, decode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn expression(text: &str) -> Expression {
    let names = [("m".to_owned(), Meaning::Size(0)), ("n".to_owned(), Meaning::Size(1))];
    parse(text, &Names::from(names)).unwrap()
}

fn conjuncts(text: &str, sizes: &[Span]) -> Vec<Expression> {
    let (condition, mut list) = (expression(text), Vec::new());
    let guarded = condition.divisors_are_not_zero().and(condition);
    guarded.simplified(&[], sizes).add_conjuncts_to(&mut list);
    list
}

fn finding(goal: &str, premise: &str, sizes: [Span; 2]) -> Finding {
    let premises = conjuncts(premise, &sizes);
    let findings =
        conjuncts(goal, &sizes).into_iter().map(|goal| follows(&goal, &premises, &sizes));
    findings.into_iter().find(|finding| *finding != Finding::Holds).unwrap_or(Finding::Holds)
}

#[test]
fn what_follows_at_any_arguments_is_proven() {
    let cases = [
        ("n % 64 == 0", "n % 128 == 0"),
        ("n % 6 == 0", "n % 4 == 0 && n % 9 == 0"),
        ("n % 125 == 0", "n % 1000 == 0"),
        ("16 * n % 128 == 0", "n % 8 == 0"),
        ("n / 4 % 8 == 0", "n % 128 == 0"),
        ("m * n % 64 == 0", "m * n % 128 == 0"),
        ("m * n % 64 == 0", "m % 8 == 0 && n % 8 == 0"),
        ("m * n <= 4000000", "m * n <= 3999999"),
        ("n * 8 <= 49152", "n <= 1024 && m % 3 == 1"),
        ("n % m == 0", "n % m == 0"),
        ("n >= 64", "n / 128 >= 1"),
        ("n <= 384 || n > 384", "1"),
        ("n % 2 == 0 || n % 2 != 0", "1"),
    ];
    for (goal, premise) in cases {
        for span in [Span::NOT_NEGATIVE, Span::ANY] {
            assert_eq!(finding(goal, premise, [span; 2]), Finding::Holds, "{goal} from {premise}");
        }
    }
}

#[test]
fn what_does_not_follow_has_a_counterexample() {
    let cases = [
        ("n % 384 == 0", "n % 128 == 0"),
        ("n <= 1099511627776", "n % 128 == 0"),
        ("m * n % 128 == 0", "m * n % 64 == 0"),
        ("n % m < m", "1"),
        ("n != 1000003 * 64", "n % 64 == 0"),
        ("ceil_div(n, 128) % 2 == 0", "n % 128 == 0"),
    ];
    for (goal, premise) in cases {
        let Finding::FailsAt(sizes) = finding(goal, premise, [Span::NOT_NEGATIVE; 2]) else {
            panic!("{goal} from {premise}")
        };
        let at = Bindings { parameters: &[], sizes: &sizes };
        assert!(
            expression(premise).holds(at) && !expression(goal).holds(at),
            "{goal} at {sizes:?}"
        );
    }
}

#[test]
fn a_narrow_gap_in_a_wide_range_is_found() {
    let sizes = |step: i64| [Span::exactly(1), Span::stepping(step, 1 << 40, step)];
    let gap = "ceil_div(n, 32) != 529";
    assert!(
        matches!(&finding(gap, "1", sizes(1)), Finding::FailsAt(at) if (16897..=16928).contains(&at[1]))
    );
    assert_eq!(finding(gap, "1", sizes(64)), Finding::Holds);
}

/// `check` gets the prover of a spec whose one parameter is `T`, with `arg2` captured as 3072.
fn with_prover(spec: &str, check: impl Fn(&Prover<'_>)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.tune.toml");
    std::fs::write(&path, format!("source = \"k.cu\"\n{spec}")).unwrap();
    let spec = Spec::load(&path, decode).unwrap();
    let captured = match spec.captures() {
        [] => CapturedNumbers::default(),
        _ => CapturedNumbers { names: vec!["arg2".to_owned()], values: vec![vec![3072]] },
    };
    let space = Space::new(&spec, &[], captured).unwrap();
    check(&Prover::new(&space, &builtin::load("h200").unwrap().profile()).unwrap());
}

fn condition(prover: &Prover<'_>, place: usize) -> Option<String> {
    prover.condition(&vec![place]).unwrap().map(|condition| condition.to_string())
}

#[test]
fn a_condition_has_what_is_required_and_the_limits_that_the_sizes_can_exceed() {
    let spec = r#"require = ["T == 1 || k <= 256 * T", "T < 8 || k % 2 == 0"]
        block = ["T * heads"]
        grid = ["k / T", "ceil_div(rows * T, 8)"]
        arguments = []
        [sizes]
        k = [32, 4096]
        rows = { from = 1, to = 65536 }
        heads = 4
        [space]
        T = [1, 4, 8]"#;
    with_prover(spec, |prover| {
        assert_eq!(condition(prover, 0), None);
        assert_eq!(condition(prover, 1).unwrap(), "k <= 1024 && k % 4 == 0");
        assert_eq!(
            condition(prover, 2).unwrap(),
            "k <= 2048 && k % 8 == 0 && ceil_div(rows * 8, 8) <= 65535"
        );
        assert!(prover.at_all_sizes(&vec![0]).holds());
        let failure = Proof::Fails { condition: "k <= 1024".to_owned(), sizes: vec![4096, 1, 4] };
        assert_eq!(prover.at_all_sizes(&vec![1]), failure);
        let holds_at = |rows: i64| prover.holds_at(&vec![2], &[32, rows, 4]);
        assert!(holds_at(65535) && !holds_at(65536));
    });
}

#[test]
fn a_launch_asks_nothing_where_it_does_not_run() {
    let launch = |when: &str, grid: &str| {
        format!("[[launch]]\nwhen = {when:?}\nblock = [1]\ngrid = [{grid:?}]\narguments = []\n")
    };
    let spec = launch("n <= 64", "n") + &launch("n > 64", "n / T");
    with_prover(&(spec + "[sizes]\nn = [7, 128]\n[space]\nT = [1, 4]"), |prover| {
        assert!(prover.at_all_sizes(&vec![1]).holds());
        assert_eq!(condition(prover, 1).unwrap(), "n <= 64 || n % 4 == 0");
    });
}

#[test]
fn a_capture_leaves_its_arguments_free_and_a_size_with_one_value_stays() {
    let launch = "block = [128]\ngrid = [\"arg2 / T\"]\n";
    let space = "[space]\nT = [128, 64, 384]";
    with_prover(&format!("capture = \"k.capture\"\n{launch}{space}"), |prover| {
        assert!(prover.wherever_default_holds(&vec![1]).holds());
        assert!(
            prover.at_all_sizes(&vec![2]).holds()
                && !prover.wherever_default_holds(&vec![2]).holds()
        );
        assert_eq!(prover.needs(&vec![2]), ["arg2 % 384 == 0"]);
    });
    with_prover(&format!("arguments = []\n{launch}[sizes]\narg2 = 3072\n{space}"), |prover| {
        assert!(prover.wherever_default_holds(&vec![2]).holds());
        assert_eq!(prover.needs(&vec![2]), ["arg2 % 384 == 0"]);
    });
}

fn text() -> impl Strategy<Value = String> {
    let leaves = vec!["m", "n", "n", "0", "1", "2", "3", "4", "12", "-5"];
    let signs = "+ - * / % % == != < <= > >= && || min max ceil_div".split(' ').collect::<Vec<_>>();
    prop::sample::select(leaves).prop_map(String::from).prop_recursive(4, 16, 2, move |inner| {
        (inner.clone(), prop::sample::select(signs.clone()), inner).prop_map(|(a, sign, b)| {
            if sign.len() > 2 { format!("{sign}({a}, {b})") } else { format!("({a} {sign} {b})") }
        })
    })
}

/// Its first value, its step and its length. Some lie at an end of the 64 bits.
fn steps() -> impl Strategy<Value = (i64, i64, i64)> {
    let first = prop_oneof![6 => -20i64..40, 1 => Just(i64::MIN), 1 => Just(i64::MAX - 200), 1 => Just(3 << 30)];
    (first, 1i64..9, 1i64..20)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn a_proof_agrees_with_trying_every_size(goal in text(), premise in text(), steps in [steps(), steps()]) {
        let spans = steps.map(|(first, step, count)| Span::stepping(first, first + (count - 1) * step, step));
        let [ms, ns] = steps.map(|(first, step, count)| Vec::from_iter((0..count).map(|index| first + index * step)));
        let [goal_tree, premise_tree] = [&goal, &premise].map(|text| expression(text));
        let simple = goal_tree.simplified(&[], &spans);
        let names = ["m".to_owned(), "n".to_owned()];
        prop_assert_eq!(&expression(&goal_tree.text(&names)), &goal_tree);

        let (mut is_broken, mut overflows) = (false, false);
        for sizes in ms.iter().flat_map(|&m| ns.iter().map(move |&n| [m, n])) {
            let at = Bindings { parameters: &[], sizes: &sizes };
            let value = goal_tree.evaluate(at, Division::Truncates);
            if value.is_ok() {
                prop_assert_eq!(&simple.evaluate(at, Division::Truncates), &value);
            }
            let exceeds = |tree: &Expression| tree.evaluate(at, Division::Truncates).is_err_and(|error| error.contains("64 bits"));
            overflows |= exceeds(&goal_tree) || exceeds(&premise_tree);
            is_broken |= premise_tree.holds(at) && !goal_tree.holds(at) && !exceeds(&goal_tree);
        }
        let holds = finding(&goal, &premise, spans) == Finding::Holds;
        prop_assert!(holds != is_broken || overflows && !holds);
    }
}

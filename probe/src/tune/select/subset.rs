//! Chooses winners together: the subset whose best member loses least over all workloads.

/// The indices of up to `most` configurations. `losses` has the loss of each on each workload, and one
/// of the subset must be `covering`, which is valid everywhere. After each addition, members are
/// exchanged while that helps, since the best one alone is often in no best pair.
pub fn choose(losses: &[Vec<f64>], covering: &[bool], most: usize) -> Vec<usize> {
    let mut subset: Vec<usize> = Vec::new();
    let mut total = f64::INFINITY;
    while subset.len() < most {
        let Some((newcomer, with_it)) =
            best_addition(losses, covering, &subset).filter(|(_, with_it)| *with_it < total)
        else {
            break;
        };
        subset.push(newcomer);
        total = with_it;
        let mut unchanged = 0;
        while unchanged < subset.len() {
            let member = subset.remove(0);
            let better = best_addition(losses, covering, &subset)
                .filter(|&(other, with_it)| other != member && with_it < total);
            unchanged = if better.is_some() { 0 } else { unchanged + 1 };
            let (member, with_it) = better.unwrap_or((member, total));
            subset.push(member);
            total = with_it;
        }
    }
    subset
}

/// With the subset's total loss then.
fn best_addition(losses: &[Vec<f64>], covering: &[bool], subset: &[usize]) -> Option<(usize, f64)> {
    let of_subset =
        |row: &Vec<f64>| subset.iter().map(|&member| row[member]).fold(f64::INFINITY, f64::min);
    let so_far: Vec<f64> = losses.iter().map(of_subset).collect();
    let total = |index: usize| {
        losses.iter().zip(&so_far).map(|(row, so_far)| row[index].min(*so_far)).sum()
    };
    let is_covered = subset.iter().any(|&member| covering[member]);
    (0..covering.len())
        .filter(|&index| is_covered || covering[index])
        .map(|index| (index, total(index)))
        .min_by(|a: &(usize, f64), b| a.1.total_cmp(&b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_one_alone_gives_way_to_two_specialists_of_which_one_must_cover_all() {
        let losses = [vec![0.2, 0.0, 1.0, 0.9], vec![0.2, 1.0, 0.0, 0.9]];
        let sorted = |covering: [bool; 4], most: usize| {
            let mut subset = choose(&losses, &covering, most);
            subset.sort();
            subset
        };
        assert_eq!(sorted([true; 4], 1), [0]);
        assert_eq!(sorted([true; 4], 4), [1, 2]);
        assert_eq!(sorted([false, false, false, true], 1), [3]);
        assert_eq!(sorted([true, false, false, true], 4), [0, 1, 2]);
    }
}

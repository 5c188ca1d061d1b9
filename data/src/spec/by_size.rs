//! From a profile's winners by size to those that a spec can use as it is now.

use super::{Size, Spec};
use crate::{Branch, Winner};

/// Configurations as places in the parameters' lists, and the sizes that each is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Distinct, and at least one.
    pub places: Vec<Vec<usize>>,
    /// It asks only about sizes with more than one value.
    pub rule: Vec<Branch>,
}

impl Choice {
    /// One configuration for all sizes.
    pub fn of_one(places: Vec<usize>) -> Self {
        Self {
            places: vec![places],
            rule: vec![Branch { up_to: Vec::new(), require: None, winner: 0 }],
        }
    }
}

impl Spec {
    /// The sizes that have more than one value.
    pub fn varying_sizes(&self) -> impl Iterator<Item = &Size> {
        self.sizes.iter().filter(|size| size.values.len() > 1)
    }

    /// `None` if a value has left the space. The best one alone remains of a rule that asks about a
    /// size which is gone, or has more winners than are allowed.
    pub fn choice_of(&self, winner: &Winner) -> Option<Choice> {
        let best = Choice::of_one(self.places_of(&winner.best)?);
        let Some((stored, most)) = winner.by_size.as_ref().zip(self.winners) else {
            return Some(best);
        };
        let mut choice = Choice { rule: Vec::new(), ..best.clone() };
        let mut all = Vec::new();
        for values in &stored.winners {
            let places = self.places_of(values)?;
            // Without a parameter that the space has lost, two may be the same.
            if !choice.places.contains(&places) {
                choice.places.push(places.clone());
            }
            all.push(places);
        }
        for branch in &stored.rule {
            let (mut up_to, mut can_hold) = (Vec::new(), true);
            for (name, most) in &branch.up_to {
                match self.sizes.iter().find(|size| size.name == *name).map(|size| &size.values[..])
                {
                    None => return Some(best),
                    Some([only]) => can_hold &= only <= most,
                    Some(_) => up_to.push((name.clone(), *most)),
                }
            }
            let is_argument = |name: &String| self.varying_sizes().any(|size| size.name == *name);
            if !branch.require.iter().all(|condition| condition.sizes.iter().all(is_argument)) {
                return Some(best);
            }
            let is_reached = !choice.rule.last().is_some_and(Branch::always_holds);
            if can_hold && is_reached {
                let winner =
                    choice.places.iter().position(|places| *places == all[branch.winner])?;
                choice.rule.push(Branch { up_to, require: branch.require.clone(), winner });
            }
        }
        Some(if choice.places.len() <= most { choice } else { best })
    }
}

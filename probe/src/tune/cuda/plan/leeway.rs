//! The words `within` and `unordered`, which say how an output may differ from its reference.

use crate::tune::cuda::element::{Kind, Type};
use crate::tune::cuda::protocol::{Leeway, Role};
use anyhow::{Context, Result, bail, ensure};

/// Any number of those words, each after a space.
pub const PATTERN: &str = r"(?:\s+(?:within\s+\S+|unordered))*";
/// Sorting them takes up to 2 GiB of the host's memory.
const MOST_UNORDERED_ELEMENTS: u64 = 1 << 27;

impl Leeway {
    pub fn parse(text: &str, role: Role, element: Type) -> Result<Self> {
        let (mut leeway, mut words) = (Self::default(), text.split_whitespace());
        while let Some(word) = words.next() {
            match word {
                "unordered" => leeway.is_unordered = true,
                "within" => {
                    ensure!(
                        element.kind == Kind::Integer,
                        "`within` is for integers; the key `tolerance` says how far floats may differ"
                    );
                    let number = words.next().and_then(|number| number.parse().ok());
                    leeway.within =
                        number.context("`within` takes a whole number, as in `within 1`")?;
                }
                _ => bail!("`{word}` is unknown; `within 1` and `unordered` may follow the type"),
            }
            ensure!(
                role.is_compared(),
                "only `out` and `inout` are compared, so `{word}` means nothing here"
            );
        }
        Ok(leeway)
    }

    pub fn admit(self, count: u64) -> Result<()> {
        ensure!(
            !self.is_unordered || count <= MOST_UNORDERED_ELEMENTS,
            "it has {count} elements, and `unordered` takes up to 2^27; tune at a smaller size"
        );
        Ok(())
    }
}

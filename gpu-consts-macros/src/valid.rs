//! Refuses arguments that do not go together, or with the item.

use crate::attr::{Arguments, Placed};
use crate::item::Item;
use crate::syntax::{Shape, Texts};
use gpu_consts_core::tile::{Kernel, Request};
use gpu_consts_data::{builtin, full_shape, kind_named};
use syn::{Error, Result};

const USE_SELECT: &str = "give each GPU a struct, and choose among them with `select!`";

impl Arguments {
    /// Checks those that choose the profile.
    pub fn validate(&self, item: &Item) -> Result<()> {
        if let Some(all) = &self.all {
            return self.validate_fleet(all, item);
        }
        let Some(name) = &self.name else { return Ok(()) };
        if let Some(path) = &self.path {
            return Err(Error::new(path.span(), "give a name or a `path`, not both"));
        }
        if builtin::looks_like_path(&name.value()) {
            let message = format!("for a file, write `path = {:?}`", name.value());
            return Err(Error::new(name.span(), message));
        }
        Ok(())
    }

    fn validate_fleet(&self, all: &Texts, item: &Item) -> Result<()> {
        if matches!(item, Item::Struct(_)) {
            let message =
                format!("a struct is one GPU, so `all` goes on a `mod` or a `fn`; or {USE_SELECT}");
            return Err(Error::new(all.span, message));
        }
        if let Some(other) = [&self.name, &self.path, &self.env].into_iter().flatten().next() {
            let message = "`all` names every profile; remove this, or add it to the list";
            return Err(Error::new(other.span(), message));
        }
        if self.tuned.is_some() {
            let message =
                format!("each GPU has its own winner, so `all` takes no `tuned`; {USE_SELECT}");
            return Err(Error::new(all.span, message));
        }
        Ok(())
    }

    /// Checks the others, which say what the budget and the tile are for.
    pub fn request(&self) -> Result<Request> {
        let kernel = match (self.kernel, &self.tuned) {
            (Some((Some(_), span)), Some(_)) => {
                return Err(Error::new(span, "`tuned` takes the place of a tile; remove `kernel`"));
            }
            (Some((kernel, _)), _) => kernel,
            (None, Some(_)) => None,
            (None, None) => Some(Kernel::Gemm),
        };
        let request = kernel.map_or(Request::without_tile(), Request::new);
        let request = apply(request, self.shared, Request::shared);
        let request = apply(request, self.blocks_per_sm, Request::blocks_per_sm);
        let request = apply(request, self.extra_shared_bytes, Request::extra_shared_bytes);
        let request = apply(request, self.element, Request::element);
        let request = apply(request, self.math, Request::math);
        let request = apply(request, self.cold, Request::cold);
        let request = apply(request, self.causal, Request::causal);
        let request = apply(request, self.loads, Request::loads);
        let request = apply(request, self.splits, Request::splits);
        let Some((Shape { least_rows, sizes }, span)) = &self.shape else { return Ok(request) };
        let kind = kernel.and_then(|kernel| kind_named(kernel.name()));
        let [m, n, k] = full_shape(kind, sizes).map_err(|message| Error::new(*span, message))?;
        let request = request.shape(m, n, k);
        Ok(least_rows.map_or(request, |rows| request.least_rows(rows)))
    }
}

fn apply<T>(request: Request, argument: Placed<T>, setter: fn(Request, T) -> Request) -> Request {
    argument.map_or(request, |(value, _)| setter(request, value))
}

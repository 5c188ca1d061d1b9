use gpu_consts::build::{Config, Error};
use gpu_consts::tile::{Kernel, Request};
use gpu_consts::Element;

fn main() -> Result<(), Error> {
    let quantise = Config::path("../../frozen/format-4.toml").tuned("../../frozen/quantise.tune.toml").load()?;
    assert_eq!(quantise.options(), ["-maxrregcount=64"]);

    let split = Request::new(Kernel::Gemm).element(Element::F16).splits(16);
    Config::named("h200").request(split).load()?.write_header("split.h")?;
    Ok(())
}

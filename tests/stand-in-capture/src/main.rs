//! Runs the steps of `program.rs` in the stand-in driver, which the loader must find.

fn main() -> Result<(), libloading::Error> {
    // SAFETY: the library is the stand-in, and this is its function's type.
    unsafe {
        let driver = libloading::Library::new("libcupti.so.13")?;
        driver.get::<extern "C" fn()>("run_steps")?();
    }
    Ok(())
}

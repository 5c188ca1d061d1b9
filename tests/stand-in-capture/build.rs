//! Names the library as the driver. So once a program has loaded it as CUPTI, it is also that
//! program's driver, whichever other `libcuda` is on the path for `probe`.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    }
}

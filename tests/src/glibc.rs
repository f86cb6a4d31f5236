//! Builds test programs for a glibc other than the system's, which `xb glibc` has unpacked.

use std::path::PathBuf;

/// Names the sysroot.
pub const VARIABLE: &str = "BSAN_TEST_GLIBC";
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

#[derive(Debug)]
pub struct Glibc {
    pub root: PathBuf,
}

impl Glibc {
    pub fn from_environment() -> Option<Self> {
        std::env::var_os(VARIABLE).map(|root| Self { root: root.into() })
    }

    /// For a C compiler, whether it compiles or links.
    pub fn flags(&self) -> [String; 4] {
        let libraries = self.root.join(LIBRARIES);
        [
            format!("--sysroot={}", self.root.display()),
            format!("-Wl,--dynamic-linker={}/ld-linux-x86-64.so.2", libraries.display()),
            // Unlike a RUNPATH, an RPATH also serves the libraries that the program loads.
            "-Wl,--disable-new-dtags".to_owned(),
            format!("-Wl,-rpath={}", libraries.display()),
        ]
    }
}

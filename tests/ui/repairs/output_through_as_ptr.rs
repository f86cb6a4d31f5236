// Shown in docs/repairs.md.
include!("../../support/cases.rs");

unsafe extern "C" {
    fn getcwd(buffer: *mut u8, size: usize) -> *mut u8;
}

fn faulty() {
    let path = [0u8; 4096];
    unsafe { getcwd(path.as_ptr().cast_mut(), 4096) }; //~ ERROR: write through a pointer derived from a shared reference
}

fn repaired() {
    let mut path = [0u8; 4096];
    unsafe { getcwd(path.as_mut_ptr(), 4096) };
    assert_eq!(path[0], b'/');
}

cases![faulty, repaired];

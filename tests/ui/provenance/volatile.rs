//! A volatile access needs no provenance, but only outside Rust's own allocations.

include!("../../support/cases.rs");

use std::ptr::without_provenance_mut;

fn device_register() {
    let register: usize;
    // mmap, of one anonymous page.
    unsafe {
        std::arch::asm!(
            "syscall", inout("rax") 9usize => register, in("rdi") 0usize, in("rsi") 4096usize,
            in("rdx") 3usize, in("r10") 0x22usize, in("r8") -1isize, in("r9") 0usize,
            out("rcx") _, out("r11") _,
        );
        let register = without_provenance_mut::<u32>(register);
        register.write_volatile(7);
        assert_eq!(register.read_volatile(), 7);
    }
}

fn heap_block() {
    let bare = without_provenance_mut::<u32>(Box::into_raw(Box::new(7u32)).addr());
    observe(unsafe { bare.read_volatile() }); //~ ERROR: no provenance
}

cases![device_register, heap_block];

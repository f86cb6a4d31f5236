//! Makes rustc show each name in `bsan_abi::rustc`, and the retags that `setup/probe.rs` examines.
#![feature(allocator_api)]
#![allow(stable_features)]

use std::alloc::System;
use std::cell::Cell;

#[repr(C)]
pub struct Mixed(pub u64, pub Cell<u32>, pub u32);

#[unsafe(no_mangle)]
pub fn probe_unique(_: &mut u16) {}

#[unsafe(no_mangle)]
pub fn probe_shared(_: &u32) {}

#[unsafe(no_mangle)]
pub fn probe_box(_: Box<u64>) {}

#[unsafe(no_mangle)]
pub fn probe_cells(_: &Mixed) {}

#[unsafe(no_mangle)]
pub fn in_memory(_: (&u8, u64, u64)) {}

#[unsafe(no_mangle)]
pub fn types(_: &[u8], _: &dyn Send, _: &Box<u8, System>, _: std::marker::PhantomPinned) {}

impl Default for Mixed {
    #[inline(never)]
    fn default() -> Self {
        Mixed(0, Cell::new(0), 0)
    }
}

thread_local!(static COUNT: Cell<u8> = const { Cell::new(0) });

#[unsafe(no_mangle)]
pub fn calls(first: u8, span: std::ops::Range<*const u8>) -> Box<dyn Future<Output = usize>> {
    COUNT.with(|count| count.set(first));
    let mut bytes = vec![0u8; first.into()];
    // SAFETY: these are compiled, and never run.
    unsafe { std::alloc::realloc(bytes.as_mut_ptr(), std::alloc::Layout::new::<u8>(), 2) };
    let distance = unsafe { span.end.offset_from_unsigned(span.start) };
    Box::new(async move { distance })
}

//! Vector accesses touch exactly their enabled lanes.
#![feature(portable_simd)]

include!("../../support/cases.rs");

use std::simd::prelude::*;

fn lanes_at(start: *mut u32, indices: [usize; 4]) -> Simd<*mut u32, 4> {
    Simd::splat(start).wrapping_add(Simd::from_array(indices))
}

fn gather_and_scatter() {
    let mut table = vec![10u32, 11, 12, 13, 14];
    let lanes = lanes_at(table.as_mut_ptr(), [4, 0, 2, 1]);
    unsafe { (Simd::gather_ptr(lanes.cast_const()) + Simd::splat(10)).scatter_ptr(lanes) };
    assert_eq!(table, [20, 21, 22, 13, 24]);
}

fn disabled_lanes_touch_nothing() {
    let mut table = vec![1u32, 2, 3];
    assert_eq!(u32x8::load_or_default(&table).reduce_sum(), 6);
    let indices = Simd::from_array([2, 900, 0, 3]);
    assert_eq!(u32x4::gather_or_default(&table, indices).to_array(), [3, 0, 1, 0]);
    u32x4::splat(7).scatter(&mut table, indices);
    assert_eq!(table, [7, 2, 7]);
    u32x8::splat(9).store_select(&mut table, Mask::splat(true));
    assert_eq!(table, [9; 3]);
}

fn gather_out_of_bounds() {
    let mut table = vec![0u32; 5];
    let lanes = lanes_at(table.as_mut_ptr(), [4, 0, 5, 1]).cast_const();
    observe(unsafe { Simd::gather_ptr(lanes) }); //~ ERROR: out-of-bounds
}

fn scatter_through_shared() {
    let (mut writable, readable) = (0u32, 0u32);
    let lanes = Simd::from_array([&raw mut writable, (&readable as *const u32).cast_mut()]);
    unsafe { Simd::splat(1).scatter_ptr(lanes) }; //~ ERROR: derived from a shared reference
}

fn scatter_invalidates() {
    let mut table = vec![0u32; 5];
    let start = table.as_mut_ptr();
    let (spared, hit) = unsafe { (&*start.add(3), &*start.add(2)) };
    unsafe { Simd::splat(1).scatter_ptr(lanes_at(start, [4, 0, 2, 1])) };
    observe(*spared);
    observe(*hit); //~ ERROR: invalidated
}

fn masked_load_out_of_bounds() {
    let table = vec![0u32; 3];
    let enabled = Mask::from_array([true, false, false, true]);
    observe(unsafe { u32x4::load_select_ptr(table.as_ptr(), enabled, Simd::splat(0)) }); //~ ERROR: out-of-bounds
}

fn masked_store_out_of_bounds() {
    let mut table = vec![0u32; 3];
    let enabled = Mask::from_array([true, false, false, true]);
    unsafe { u32x4::splat(1).store_select_ptr(table.as_mut_ptr(), enabled) }; //~ ERROR: out-of-bounds
}

cases![
    gather_and_scatter,
    disabled_lanes_touch_nothing,
    gather_out_of_bounds,
    scatter_through_shared,
    scatter_invalidates,
    masked_load_out_of_bounds,
    masked_store_out_of_bounds,
];

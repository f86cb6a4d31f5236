//! The accesses of x86's own intrinsics.
//@ flags: -Ctarget-feature=+avx2

include!("../../support/cases.rs");

use std::arch::x86_64::*;
use std::mem::transmute;

fn load_and_store() {
    let mut text = *b"seventeen letters";
    let start = text.as_mut_ptr();
    unsafe {
        let tail = _mm_loadu_si128(start.add(1).cast());
        _mm_storeu_si128(start.cast(), tail);
    }
    assert_eq!(&text, b"eventeen letterss");
}

fn masks_spare_lanes() {
    let mut table = vec![5i32, 6];
    unsafe {
        let mask = _mm_setr_epi32(-1, -1, 0, 0);
        let loaded = _mm_maskload_epi32(table.as_ptr(), mask);
        let indices = _mm_setr_epi32(1, 0, 99, -99);
        let gathered = _mm_mask_i32gather_epi32::<4>(loaded, table.as_ptr(), indices, mask);
        assert_eq!(transmute::<_, [i32; 4]>(gathered), [6, 5, 0, 0]);
        _mm_maskstore_epi32(table.as_mut_ptr(), mask, gathered);
    }
    assert_eq!(table, [6, 5]);
}

fn load_past_the_end() {
    let text = vec![0u8; 31];
    observe(unsafe { _mm_loadu_si128(text.as_ptr().add(16).cast()) }); //~ ERROR: out-of-bounds
}

fn store_through_shared() {
    let mut text = [0u8; 32];
    unsafe { _mm256_storeu_si256(text.as_ptr() as *mut _, _mm256_setzero_si256()) }; //~ ERROR: derived from a shared reference
}

fn gather_past_the_end() {
    let table = vec![0i32; 4];
    let indices = unsafe { _mm_setr_epi32(0, 3, 4, 1) };
    observe(unsafe { _mm_i32gather_epi32::<4>(table.as_ptr(), indices) }); //~ ERROR: out-of-bounds
}

fn masked_store_past_the_end() {
    let mut table = vec![0i32; 2];
    let mask = unsafe { _mm_setr_epi32(-1, 0, -1, 0) };
    unsafe { _mm_maskstore_epi32(table.as_mut_ptr(), mask, mask) }; //~ ERROR: out-of-bounds
}

fn masked_bytes_past_the_end() {
    let mut bytes = vec![0u8; 8];
    let (start, all) = (bytes.as_mut_ptr().cast(), unsafe { _mm_set1_epi8(-1) });
    unsafe { _mm_maskmoveu_si128(all, _mm_set_epi64x(0, -1), start) };
    unsafe { _mm_maskmoveu_si128(all, all, start) }; //~ ERROR: out-of-bounds
}

fn saved_state_past_the_end() {
    let mut area = vec![0u128; 16];
    unsafe { _fxsave(area.as_mut_ptr().cast()) }; //~ ERROR: out-of-bounds
}

fn masked_bytes_replace_a_stale_pointer() {
    let owner = Box::into_raw(Box::new(0));
    unsafe {
        let mut places: Vec<*mut i32> = vec![&mut *owner, owner];
        *owner = 1;
        let bytes = _mm_set1_epi64x(owner as i64);
        _mm_maskmoveu_si128(bytes, _mm_set1_epi8(-1), places.as_mut_ptr().cast());
        _mm_sfence();
        *places[0] = 2;
    }
}

cases![
    masked_bytes_past_the_end,
    saved_state_past_the_end,
    masked_bytes_replace_a_stale_pointer,
    load_and_store,
    masks_spare_lanes,
    load_past_the_end,
    store_through_shared,
    gather_past_the_end,
    masked_store_past_the_end,
];

//! `shapes NAME [PERCENT]`: runs one shape at PERCENT of its usual size and prints a checksum.
//!
//! The work of each shape is in proportion to its size. References pass through `black_box`, so that
//! no checker can prove them harmless and leave them out.

mod addresses;
mod calls;
mod chains;
mod heap;
mod moves;
mod slices;
mod threads;

use std::process::ExitCode;

type Shape = fn(usize) -> u64;

const SHAPES: &[(&str, Shape, usize)] = &[
    ("iter-mut", slices::iter_mut, 4_000_000),
    ("live-shared", slices::live_shared, 1_000_000),
    ("live-mutable", slices::live_mutable, 1_000_000),
    ("live-shared-4m", slices::live_shared, 4_000_000),
    ("live-mutable-4m", slices::live_mutable, 4_000_000),
    ("strided", slices::strided, 4_000_000),
    ("strided-reborrow", slices::strided_reborrow, 1_000_000),
    ("alternating", slices::alternating, 4_000_000),
    ("large-fields", slices::large_fields, 100_000),
    ("struct-fields", slices::struct_fields, 10_000_000),
    ("scattered-reads", slices::scattered_reads, 4_000_000),
    ("cursor", chains::cursor, 2_000_000),
    ("cursor-shared", chains::cursor_shared, 2_000_000),
    ("cursor-in-place", chains::cursor_in_place, 2_000_000),
    ("recursion", chains::recursion, 200_000),
    ("recursion-slice", chains::recursion_slice, 200_000),
    ("recursion-locals", chains::recursion_locals, 200_000),
    ("recursion-fields", chains::recursion_fields, 200_000),
    ("recursion-two-fields", chains::recursion_two_fields, 200_000),
    ("deep-search", chains::deep_search, 200_000),
    ("arena", heap::arena, 1_000_000),
    ("linked-list", heap::linked_list, 500_000),
    ("heap-churn", heap::churn, 1_000_000),
    ("pointer-copies", heap::pointer_copies, 100_000),
    ("buffer-pool", moves::buffer_pool, 500_000),
    ("free-list", moves::free_list, 300_000),
    ("big-frame", calls::big_frame, 30_000),
    ("unchecked-calls", calls::unchecked, 200_000),
    ("exposed-blocks", addresses::exposed_blocks, 300_000),
    ("exposed-elements", addresses::exposed_elements, 500_000),
    ("exposed-again", addresses::exposed_again, 1_000_000),
    ("threads-sharing", threads::sharing, 1_000_000),
    ("threads-dividing", threads::dividing, 200_000),
    ("threads-counting", threads::counting, 2_000_000),
    ("threads-shared-slice", threads::shared_slice, 1_000_000),
    ("threads-mutable-chunks", threads::mutable_chunks, 1_000_000),
    ("busy-thread", threads::busy, 10_000),
    ("one-thread", threads::independent::<1>, 1_000_000),
    ("two-threads", threads::independent::<2>, 1_000_000),
];

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let shape = SHAPES.iter().find(|(name, ..)| args.first().is_some_and(|wanted| wanted == name));
    let percent = args.get(1).map_or(Ok(100), |text| text.parse::<usize>());
    let (Some((_, shape, size)), Ok(percent @ 1..)) = (shape, percent) else {
        let names: Vec<_> = SHAPES.iter().map(|(name, ..)| *name).collect();
        eprintln!("usage: shapes {} [PERCENT]", names.join("|"));
        return ExitCode::from(2);
    };
    println!("{}", shape(size * percent / 100));
    ExitCode::SUCCESS
}

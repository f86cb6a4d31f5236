//! Programs that fail whichever exposed pointer a cast from an integer stands for.

include!("../../support/cases.rs");

use std::alloc::{Layout, dealloc};

fn block() -> *mut u32 {
    Box::into_raw(Box::new(1))
}

/// Covers wild-5: accessing.
fn exposed_tag_disabled() {
    let owner = block();
    let address = unsafe { &mut *owner } as *mut u32 as usize;
    unsafe { *owner = 2 };
    observe(unsafe { *(address as *const u32) }); //~ ERROR: no exposed pointer
}

/// Covers wild-5: freeing.
fn free_with_exposed_tag_disabled() {
    let owner = block();
    let address = unsafe { &mut *owner } as *mut u32 as usize;
    unsafe { *owner = 2 };
    unsafe { dealloc(address as *mut u8, Layout::new::<u32>()) }; //~ ERROR: no exposed pointer
}

/// Covers wild-6: frozen.
fn exposed_tags_frozen() {
    let owner = block();
    observe(unsafe { &*owner } as *const u32 as usize);
    let address = unsafe { &*owner } as *const u32 as usize;
    unsafe { *(address as *mut u32) = 2 }; //~ ERROR: no exposed pointer
}

/// Covers wild-6: conflicted and protected.
fn exposed_tag_conflicted() {
    fn update(argument: &mut u32, alias: *const u32) {
        let address = argument as *mut u32 as usize;
        observe(unsafe { *alias });
        unsafe { *(address as *mut u32) = 2 }; //~ ERROR: no exposed pointer
    }
    let owner = block();
    update(unsafe { &mut *owner }, owner);
}

/// Covers wild-8: one exposed tag.
fn foreign_to_the_exposed_tag() {
    let owner = block();
    let address = unsafe { &mut *owner } as *mut u32 as usize;
    let bystander = unsafe { &mut *owner };
    unsafe { *(address as *mut u32) = 2 };
    observe(*bystander); //~ ERROR: invalidated
}

/// Covers wild-8: two writable exposed tags, and an exposed one that cannot have written.
fn foreign_to_every_writable_tag() {
    let owner = block();
    observe(unsafe { &mut *owner } as *mut u32 as usize);
    observe(unsafe { &mut *owner } as *mut u32 as usize);
    let bystander = unsafe { &*owner };
    unsafe { *(bystander as *const u32 as usize as *mut u32) = 2 };
    observe(*bystander); //~ ERROR: invalidated
}

/// Covers wild-9.
fn common_ancestor_frozen() {
    let owner = block();
    let ancestor = unsafe { &mut *owner };
    observe(&mut *ancestor as *mut u32 as usize);
    let address = &mut *ancestor as *mut u32 as usize;
    unsafe { *(address as *mut u32) = 2 };
    observe(unsafe { *owner });
    unsafe { *(address as *mut u32) = 3 }; //~ ERROR: become read-only
}

/// Covers wild-10: a write through the main tree.
fn derived_after_owner_write() {
    let owner = block();
    let derived = unsafe { &mut *(owner as usize as *mut u32) };
    unsafe { *owner = 2 };
    observe(*derived); //~ ERROR: invalidated
}

/// Covers wild-10: a write through a derived sibling.
fn derived_after_sibling_write() {
    let derived = unsafe { &mut *(block() as usize as *mut u32) } as *mut u32;
    let (left, right) = unsafe { (&mut *derived, &mut *derived) };
    *left = 2;
    observe(*right); //~ ERROR: invalidated
}

/// Covers wild-10: a write through an older derived reference.
fn derived_after_older_write() {
    let address = block() as usize;
    let older = unsafe { &mut *(address as *mut u32) };
    let newer = unsafe { &mut *(address as *mut u32) };
    *older = 2;
    observe(*newer); //~ ERROR: invalidated
}

/// Covers wild-11: after a wildcard write.
fn derived_after_wildcard_write() {
    let address = block() as usize;
    let derived = unsafe { &mut *(address as *mut u32) };
    unsafe { *(address as *mut u32) = 2 };
    observe(*derived); //~ ERROR: invalidated
}

/// Covers wild-11: after activation and a wildcard read.
fn derived_after_wildcard_read() {
    let address = block() as usize;
    let derived = unsafe { &mut *(address as *mut u32) };
    *derived = 2;
    observe(unsafe { *(address as *const u32) });
    *derived = 3; //~ ERROR: become read-only
}

/// Covers wild-12: nothing is exposed beneath the node.
fn unexposed_after_derived_write() {
    let owner = block();
    let bystander = unsafe { &mut *owner };
    let derived = unsafe { &mut *(owner as usize as *mut u32) };
    *derived = 2;
    observe(*bystander); //~ ERROR: invalidated
}

/// Covers wild-12: the node is exposed, but too new to be the writer's parent.
fn newer_after_derived_write() {
    let owner = block();
    let derived = unsafe { &mut *(owner as usize as *mut u32) };
    let latecomer = unsafe { &mut *owner };
    observe(latecomer as *mut u32 as usize);
    *derived = 2;
    observe(*latecomer); //~ ERROR: invalidated
}

/// Covers wild-13.
fn only_newer_tags_writable() {
    let owner = block();
    let address = unsafe { &*owner } as *const u32 as usize;
    let derived = unsafe { &mut *(address as *mut u32) };
    observe(unsafe { &mut *owner } as *mut u32 as usize);
    *derived = 2; //~ ERROR: no exposed pointer
}

/// Covers wild-15.
fn write_under_derived_argument() {
    fn update(_argument: &mut u32, alias: *mut u32) {
        unsafe { *alias = 2 }; //~ ERROR: running call
    }
    let owner = block();
    update(unsafe { &mut *(owner as usize as *mut u32) }, owner);
}

/// Covers wild-16.
fn free_protected_through_wildcard() {
    fn retire(argument: &mut u32) {
        let address = argument as *mut u32 as usize;
        unsafe { dealloc(address as *mut u8, Layout::new::<u32>()) }; //~ ERROR: running call
    }
    retire(unsafe { &mut *block() });
}

/// Covers wild-18.
fn derived_before_release() {
    fn update(first: &mut u32, address_of_second: usize) -> *mut u32 {
        *first = 2;
        let derived: *mut u32 = unsafe { &mut *(address_of_second as *mut u32) };
        observe(&mut *first as *mut u32 as usize);
        derived
    }
    let row = Box::into_raw(Box::new([1u32; 2])).cast::<u32>();
    let address = row as usize;
    let second = update(unsafe { &mut *row }, address + 4);
    observe(unsafe { *second.sub(1) }); //~ ERROR: invalidated
}

cases![
    exposed_tag_disabled,
    free_with_exposed_tag_disabled,
    exposed_tags_frozen,
    exposed_tag_conflicted,
    foreign_to_the_exposed_tag,
    foreign_to_every_writable_tag,
    common_ancestor_frozen,
    derived_after_owner_write,
    derived_after_sibling_write,
    derived_after_older_write,
    derived_after_wildcard_write,
    derived_after_wildcard_read,
    unexposed_after_derived_write,
    newer_after_derived_write,
    only_newer_tags_writable,
    write_under_derived_argument,
    free_protected_through_wildcard,
    derived_before_release,
];

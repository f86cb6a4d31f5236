//! Values with so many references in their variants that one shared function retags them all.

include!("../../support/cases.rs");

use std::cell::Cell;

enum Leaf<'a> {
    Nothing,
    Shared(u8, &'a u32),
    Unique(&'a mut u32, u64),
    Counter(&'a Cell<u32>),
    Raw(*mut u32),
}

enum Node<'a> {
    One(Leaf<'a>),
    Two(Leaf<'a>, Option<Leaf<'a>>),
    Owned(Box<u32>, Leaf<'a>),
}

#[inline(never)]
fn hold(_node: Node, other: *mut u32) {
    unsafe { *other = 2 }; //~[inner_argument_is_protected] ERROR: running call holds
}

#[inline(never)]
fn pass(node: Node) -> Node {
    node
}

fn each_variant_keeps_its_rights() {
    let (shared, mut unique, counter, mut raw) = (1, 2, Cell::new(3), 4);
    let raw = &raw mut raw;
    let nodes = [
        Node::One(Leaf::Nothing),
        Node::Two(Leaf::Shared(0, &shared), Some(Leaf::Unique(&mut unique, 0))),
        Node::Two(Leaf::Counter(&counter), None),
        Node::Owned(Box::new(5), Leaf::Raw(raw)),
    ];
    let visit = |leaf| match leaf {
        Leaf::Nothing => 0,
        Leaf::Shared(_, value) => *value,
        Leaf::Unique(value, _) => std::mem::replace(value, 20),
        Leaf::Counter(value) => value.replace(30),
        Leaf::Raw(value) => unsafe { value.replace(40) },
    };
    let mut sum = 0;
    for node in nodes {
        counter.set(3);
        unsafe { *raw = 4 };
        sum += match pass(node) {
            Node::One(leaf) => visit(leaf),
            Node::Two(first, second) => visit(first) + second.map_or(0, visit),
            Node::Owned(owned, leaf) => *owned + visit(leaf),
        };
    }
    assert_eq!((sum, unique, counter.get()), (15, 20, 3));
}

fn raw_variant_is_not_protected() {
    let mut value = 1;
    let raw = &raw mut value;
    hold(Node::Two(Leaf::Nothing, Some(Leaf::Raw(raw))), raw);
    assert_eq!(value, 2);
}

fn protector_ends_with_the_call() {
    let (mut value, mut other) = (1, 1);
    let raw = &raw mut value;
    hold(Node::One(Leaf::Shared(0, unsafe { &*raw })), &mut other);
    unsafe { *raw = 3 };
    assert_eq!(value, 3);
}

fn inner_argument_is_protected() {
    let mut value = 1;
    let raw = &raw mut value;
    hold(Node::Two(Leaf::Nothing, Some(Leaf::Shared(0, unsafe { &*raw }))), raw);
}

fn moving_an_invalid_reference() {
    let mut value = 1;
    let raw = &raw mut value;
    let node = Node::Two(Leaf::Nothing, Some(Leaf::Unique(unsafe { &mut *raw }, 0)));
    unsafe { *raw = 2 };
    let _moved = node; //~ ERROR: invalidated
}

cases![
    each_variant_keeps_its_rights,
    raw_variant_is_not_protected,
    protector_ends_with_the_call,
    inner_argument_is_protected,
    moving_an_invalid_reference
];

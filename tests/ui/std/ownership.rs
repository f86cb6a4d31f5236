//! Safe code with shared ownership, trait objects, closures and panics.

include!("../../support/cases.rs");

use std::any::Any;
use std::backtrace::Backtrace;
use std::cell::{Cell, LazyCell, OnceCell, RefCell};
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

fn tree_with_parents() {
    struct Node {
        parent: Weak<Node>,
        children: RefCell<Vec<Rc<Node>>>,
    }
    fn grow(parent: Weak<Node>, levels: u32) -> Rc<Node> {
        Rc::new_cyclic(|own| {
            let children = (0..levels).map(|_| grow(own.clone(), levels - 1)).collect();
            Node { parent, children: RefCell::new(children) }
        })
    }
    let root = grow(Weak::new(), 4);
    let child = root.children.borrow_mut().pop().unwrap();
    assert!(Rc::ptr_eq(&child.parent.upgrade().unwrap(), &root));
    drop(root);
    assert!(child.parent.upgrade().is_none());
    assert_eq!(child.children.borrow().len(), 3);
}

fn copy_on_write() {
    let mut original: Arc<[String]> = ["a", "b"].map(String::from).into();
    let (snapshot, weak) = (original.clone(), Arc::downgrade(&original));
    Arc::make_mut(&mut original)[0].push('!');
    Arc::get_mut(&mut original).unwrap().reverse();
    assert_eq!((original.concat(), snapshot.concat()), ("ba!".into(), "ab".into()));
    drop(snapshot);
    assert_eq!(weak.strong_count(), 0);
    let any: Rc<dyn Any> = Rc::new(vec![1u8]);
    assert_eq!(Rc::try_unwrap(any.downcast::<Vec<u8>>().unwrap()), Ok(vec![1]));
}

fn boxed_list_reversed() {
    struct Link(u32, Option<Box<Link>>);
    let mut head = None;
    let mut end = &mut head;
    for value in 0..300 {
        end = &mut end.insert(Box::new(Link(value, None))).1;
    }
    let mut reversed = None;
    while let Some(mut link) = head {
        head = std::mem::replace(&mut link.1, reversed);
        reversed = Some(link);
    }
    let links = std::iter::successors(reversed.as_deref(), |link| link.1.as_deref());
    assert!(links.map(|link| link.0).eq((0..300).rev()));
}

fn closures_and_lazy_values() {
    let (mut log, calls) = (Vec::new(), Cell::new(0));
    let (name, table) = (OnceCell::new(), LazyCell::new(|| vec![calls.get(); 3]));
    let owned = String::from("moved");
    let steps: Vec<Box<dyn FnOnce() -> usize + '_>> = vec![
        Box::new(|| (log.push(1), calls.set(4), log.len()).2),
        Box::new(|| table[2] + name.get_or_init(|| "four".to_owned()).len()),
        Box::new(move || owned.into_bytes().len()),
    ];
    assert_eq!(steps.into_iter().map(|step| step()).sum::<usize>(), 14);
    assert_eq!(log, [1]);
}

fn panics_inside_the_library() {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let sink = messages.clone();
    panic::set_hook(Box::new(move |info| {
        sink.lock().unwrap().push(info.payload_as_str().unwrap().to_owned());
    }));
    let mut words: Vec<String> = (0..60).rev().map(|number| number.to_string()).collect();
    let mut budget = 100u32;
    let sorted = catch_unwind(AssertUnwindSafe(|| {
        words.sort_by(|a, b| (budget = budget.checked_sub(1).expect("tired"), a.cmp(b)).1)
    }));
    let kept = catch_unwind(AssertUnwindSafe(|| words.retain(|word| word.len() < 2 || panic!("{}", 2))));
    let lock = Mutex::new(1);
    let held = catch_unwind(|| (lock.lock(), panic!("held")));
    drop(panic::take_hook());
    assert!(sorted.is_err() && kept.is_err() && held.is_err() && lock.is_poisoned());
    assert_eq!(words.concat().len(), 110);
    assert_eq!(*messages.lock().unwrap(), ["tired", "2", "held"]);
}

fn captured_backtrace() {
    #[inline(never)]
    fn distinctive_frame() -> String {
        Backtrace::force_capture().to_string()
    }
    assert!(distinctive_frame().contains("distinctive_frame"));
}

cases![
    tree_with_parents,
    copy_on_write,
    boxed_list_reversed,
    closures_and_lazy_values,
    panics_inside_the_library,
    captured_backtrace,
];

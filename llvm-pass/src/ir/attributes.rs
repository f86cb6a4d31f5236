//! Attributes and metadata.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::ContextRef;
use inkwell::llvm_sys::core::*;

use super::{Type, Value, bytes};

/// The part of a function or call that an attribute is about.
#[derive(Clone, Copy)]
pub enum Position {
    Function,
    Result,
    Parameter(usize),
}

impl From<Position> for AttributeLoc {
    fn from(position: Position) -> Self {
        match position {
            Position::Function => Self::Function,
            Position::Result => Self::Return,
            Position::Parameter(index) => Self::Param(index as u32),
        }
    }
}

fn kind(name: &str) -> u32 {
    // LLVM would compare it with each of its own.
    if name.starts_with("bsan-") { 0 } else { Attribute::get_named_enum_kind_id(name) }
}

/// These work on functions and calls alike. A name that LLVM does not know is a string attribute.
impl Value {
    pub(super) fn context(self) -> ContextRef<'static> {
        llvm!(ContextRef::new(LLVMGetTypeContext(self.ty().0)))
    }

    pub(super) fn attribute(self, at: Position, name: &str) -> Option<Attribute> {
        match (kind(name), self.as_function()) {
            (0, Some(function)) => function.get_string_attribute(at.into(), name),
            (0, None) => self.as_call().get_string_attribute(at.into(), name),
            (kind, Some(function)) => function.get_enum_attribute(at.into(), kind),
            (kind, None) => self.as_call().get_enum_attribute(at.into(), kind),
        }
    }

    pub fn has(self, at: Position, name: &str) -> bool {
        self.attribute(at, name).is_some()
    }

    /// Whether a call, or the function that it names, has the attribute.
    pub fn call_has(self, at: Position, name: &str) -> bool {
        self.has(at, name) || (self.callee().is_function() && self.callee().has(at, name))
    }

    pub fn attribute_number(self, at: Position, name: &str) -> Option<u64> {
        self.attribute(at, name).map(Attribute::get_enum_value)
    }

    pub fn attribute_type(self, at: Position, name: &str) -> Option<Type> {
        self.attribute(at, name)
            .map(|found| Type(llvm!(LLVMGetTypeAttributeValue(found.as_mut_ptr()))))
    }

    fn attach(self, at: Position, attribute: Attribute) {
        match self.as_function() {
            Some(function) => function.add_attribute(at.into(), attribute),
            None => self.as_call().add_attribute(at.into(), attribute),
        }
    }

    pub fn add(self, at: Position, name: &str) {
        match kind(name) {
            0 => self.add_text(at, name, ""),
            _ => self.add_number(at, name, 0),
        }
    }

    pub fn add_number(self, at: Position, name: &str, number: u64) {
        self.attach(at, self.context().create_enum_attribute(kind(name), number));
    }

    pub fn add_text(self, at: Position, name: &str, text: &str) {
        self.attach(at, self.context().create_string_attribute(name, text));
    }

    pub fn remove(self, at: Position, names: &[&str]) {
        let count = match self.as_function() {
            Some(function) => function.count_attributes(at.into()),
            None => self.as_call().count_attributes(at.into()),
        };
        for name in names.iter().take_while(|_| count > 0) {
            match (kind(name), self.as_function()) {
                (0, Some(function)) => function.remove_string_attribute(at.into(), name),
                (0, None) => self.as_call().remove_string_attribute(at.into(), name),
                (kind, Some(function)) => function.remove_enum_attribute(at.into(), kind),
                (kind, None) => self.as_call().remove_enum_attribute(at.into(), kind),
            }
        }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        self.context().get_kind_id(name)
    }

    pub(super) fn metadata(self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetMetadata(self.0, self.metadata_kind(name))))
    }

    pub fn has_metadata(self, name: &str) -> bool {
        self.metadata(name).is_some()
    }

    pub fn remove_metadata(self, name: &str) {
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(name), std::ptr::null_mut()));
    }

    pub fn set_note(self, name: &str, note: &[u8]) {
        let context = self.context().raw();
        let mut note = llvm!(LLVMMDStringInContext2(context, note.as_ptr().cast(), note.len()));
        let node = llvm!(LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &mut note, 1)));
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(name), node));
    }

    pub fn copy_note(self, from: Value, name: &str) {
        from.note(name).into_iter().for_each(|note| self.set_note(name, note));
    }

    pub fn note<'a>(self, name: &str) -> Option<&'a [u8]> {
        self.metadata(name).map(|node| node.operand(0).metadata_text())
    }

    pub(super) fn metadata_text<'a>(self) -> &'a [u8] {
        bytes(|length| {
            let mut short = 0;
            let start = llvm!(LLVMGetMDString(self.0, &mut short));
            *length = short as usize;
            start
        })
    }
}

//! Attributes and metadata.

use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMAttributeRef, LLVMContextRef};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};

use super::{Type, Value, bytes};

/// The part of a function or call that an attribute is about.
#[derive(Clone, Copy)]
pub enum Position {
    Function,
    Result,
    Parameter(usize),
}

impl Position {
    fn index(self) -> u32 {
        match self {
            Self::Function => LLVMAttributeFunctionIndex,
            Self::Result => LLVMAttributeReturnIndex,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

fn kind(name: &str) -> u32 {
    // LLVM would compare it with each of its own.
    if name.starts_with("bsan-") {
        return 0;
    }
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

/// These work on functions and calls alike. A name that LLVM does not know is a string attribute.
impl Value {
    pub(super) fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetTypeContext(self.ty().0))
    }

    fn attribute(self, at: Position, name: &str) -> Option<LLVMAttributeRef> {
        let (at, text, length) = (at.index(), name.as_ptr().cast(), name.len() as u32);
        let found = match (kind(name), self.is_function()) {
            (0, true) => llvm!(LLVMGetStringAttributeAtIndex(self.0, at, text, length)),
            (0, false) => llvm!(LLVMGetCallSiteStringAttribute(self.0, at, text, length)),
            (kind, true) => llvm!(LLVMGetEnumAttributeAtIndex(self.0, at, kind)),
            (kind, false) => llvm!(LLVMGetCallSiteEnumAttribute(self.0, at, kind)),
        };
        (!found.is_null()).then_some(found)
    }

    pub fn has(self, at: Position, name: &str) -> bool {
        self.attribute(at, name).is_some()
    }

    /// Whether a call, or the function that it names, has the attribute.
    pub fn call_has(self, at: Position, name: &str) -> bool {
        self.has(at, name) || (self.callee().is_function() && self.callee().has(at, name))
    }

    pub fn attribute_number(self, at: Position, name: &str) -> Option<u64> {
        self.attribute(at, name).map(|found| llvm!(LLVMGetEnumAttributeValue(found)))
    }

    pub fn attribute_type(self, at: Position, name: &str) -> Option<Type> {
        self.attribute(at, name).map(|found| Type(llvm!(LLVMGetTypeAttributeValue(found))))
    }

    fn attach(self, at: Position, attribute: LLVMAttributeRef) {
        if self.is_function() {
            llvm!(LLVMAddAttributeAtIndex(self.0, at.index(), attribute));
        } else {
            llvm!(LLVMAddCallSiteAttribute(self.0, at.index(), attribute));
        }
    }

    pub fn add(self, at: Position, name: &str) {
        match kind(name) {
            0 => self.add_text(at, name, ""),
            _ => self.add_number(at, name, 0),
        }
    }

    pub fn add_number(self, at: Position, name: &str, number: u64) {
        self.attach(at, llvm!(LLVMCreateEnumAttribute(self.context(), kind(name), number)));
    }

    pub fn add_text(self, at: Position, name: &str, text: &str) {
        let (key, value) = (name.as_ptr().cast(), text.as_ptr().cast());
        let (key_length, length) = (name.len() as u32, text.len() as u32);
        let context = self.context();
        self.attach(at, llvm!(LLVMCreateStringAttribute(context, key, key_length, value, length)));
    }

    pub fn remove(self, at: Position, names: &[&str]) {
        let count = if self.is_function() {
            llvm!(LLVMGetAttributeCountAtIndex(self.0, at.index()))
        } else {
            llvm!(LLVMGetCallSiteAttributeCount(self.0, at.index()))
        };
        for name in names.iter().take_while(|_| count > 0) {
            let (at, text, length) = (at.index(), name.as_ptr().cast(), name.len() as u32);
            match (kind(name), self.is_function()) {
                (0, true) => llvm!(LLVMRemoveStringAttributeAtIndex(self.0, at, text, length)),
                (0, false) => llvm!(LLVMRemoveCallSiteStringAttribute(self.0, at, text, length)),
                (kind, true) => llvm!(LLVMRemoveEnumAttributeAtIndex(self.0, at, kind)),
                (kind, false) => llvm!(LLVMRemoveCallSiteEnumAttribute(self.0, at, kind)),
            }
        }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32))
    }

    fn metadata(self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetMetadata(self.0, self.metadata_kind(name))))
    }

    pub fn has_metadata(self, name: &str) -> bool {
        self.metadata(name).is_some()
    }

    pub fn remove_metadata(self, name: &str) {
        llvm!(LLVMSetMetadata(self.0, self.metadata_kind(name), std::ptr::null_mut()));
    }

    pub fn set_note(self, name: &str, note: &[u8]) {
        let context = self.context();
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

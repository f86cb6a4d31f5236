//! Debug information: places in the source, variables and their types.

use std::iter::successors;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{
    LLVMContextRef, LLVMDbgRecordRef, LLVMMetadataRef, LLVMModuleRef,
};

use super::{Module, Value, bytes, text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location(pub(super) LLVMMetadataRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugType(Node);

/// A function, or a block inside one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scope(Node);

/// A source variable that lives at an address.
#[derive(Clone, Copy)]
pub struct Variable {
    pub address: Value,
    pub location: Location,
    node: Node,
}

/// The C API has no getter for most fields, so they are read by their place among the operands, as
/// LLVM's `DebugInfoMetadata.h` gives it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node(LLVMContextRef, LLVMMetadataRef);

impl Node {
    fn operands(self) -> Vec<Option<Value>> {
        let node = llvm!(LLVMMetadataAsValue(self.0, self.1));
        let mut operands =
            vec![std::ptr::null_mut(); llvm!(LLVMGetMDNodeNumOperands(node)) as usize];
        llvm!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
        operands.into_iter().map(Value::new).collect()
    }

    fn wrap(self, operand: Value) -> Node {
        Node(self.0, llvm!(LLVMValueAsMetadata(operand.0)))
    }

    fn child(self, index: usize) -> Option<Node> {
        Some(self.wrap(self.operands().into_iter().nth(index)??))
    }

    fn text<'a>(self, index: usize) -> &'a [u8] {
        self.operands().into_iter().nth(index).flatten().map_or(&[], Value::metadata_text)
    }
}

impl Location {
    fn new(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn line(self) -> u32 {
        llvm!(LLVMDILocationGetLine(self.0))
    }

    pub fn column(self) -> u32 {
        llvm!(LLVMDILocationGetColumn(self.0))
    }

    /// This place, and then each call that it was inlined from.
    pub fn inlining(self) -> impl Iterator<Item = Location> {
        successors(Some(self), |at| Self::new(llvm!(LLVMDILocationGetInlinedAt(at.0))))
    }

    /// The name of the function, with no generic arguments, if this is in its outermost scope.
    pub fn function_name<'a>(self, module: Module) -> &'a [u8] {
        let scope = Node(module.context().raw(), llvm!(LLVMDILocationGetScope(self.0)));
        match llvm!(LLVMGetMetadataKind(scope.1)) {
            LLVMMetadataKind::LLVMDISubprogramMetadataKind => {
                scope.text(2).split(|&byte| byte == b'<').next().unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// Equal for the places of one block of source code.
    pub fn scope(self, module: Module) -> Scope {
        Scope(Node(module.context().raw(), llvm!(LLVMDILocationGetScope(self.0))))
    }

    /// The directory and the name of the source file.
    pub fn file<'a>(self) -> (&'a [u8], &'a [u8]) {
        file_names(llvm!(LLVMDIScopeGetFile(LLVMDILocationGetScope(self.0))))
    }
}

impl Scope {
    fn function(self) -> Option<Node> {
        let is_function = |node: &Node| {
            let kind = llvm!(LLVMGetMetadataKind(node.1));
            matches!(kind, LLVMMetadataKind::LLVMDISubprogramMetadataKind)
        };
        successors(Some(self.0), |node| node.child(1)).find(is_function)
    }

    pub fn function_symbol<'a>(self) -> &'a [u8] {
        self.function().map_or(&[], |function| function.text(3))
    }

    /// The names of the function's crate, modules and type, and then its own.
    pub fn function_path<'a>(self) -> Vec<&'a [u8]> {
        let is_named = |node: &Node| {
            use LLVMMetadataKind::{LLVMDICompileUnitMetadataKind, LLVMDIFileMetadataKind};
            let kind = llvm!(LLVMGetMetadataKind(node.1));
            !matches!(kind, LLVMDICompileUnitMetadataKind | LLVMDIFileMetadataKind)
        };
        let scopes = successors(self.function(), |node| node.child(1).filter(is_named));
        let mut path: Vec<_> = scopes.map(|node| node.text(2)).collect();
        path.reverse();
        path
    }
}

fn file_names<'a>(file: LLVMMetadataRef) -> (&'a [u8], &'a [u8]) {
    if file.is_null() {
        return (&[], &[]);
    }
    let part = |get: unsafe extern "C" fn(_, *mut u32) -> _| {
        bytes(|length| {
            let mut short = 0;
            let start = llvm!(get(file, &mut short));
            *length = short as usize;
            start
        })
    };
    (part(LLVMDIFileGetDirectory), part(LLVMDIFileGetFilename))
}

impl Module {
    /// Every type that the debug information describes.
    pub fn debug_types(self) -> Vec<DebugType> {
        type Found = Vec<LLVMMetadataRef>;
        #[expect(improper_ctypes, reason = "C++ treats the vector as opaque")]
        unsafe extern "C" {
            fn bsan_visit_debug_types(
                module: LLVMModuleRef,
                visit: extern "C" fn(LLVMMetadataRef, &mut Found),
                found: &mut Found,
            );
        }
        extern "C" fn visit(ty: LLVMMetadataRef, found: &mut Found) {
            found.push(ty);
        }
        let mut found = Vec::new();
        llvm!(bsan_visit_debug_types(self.0, visit, &mut found));
        found.into_iter().map(|ty| DebugType(Node(self.context().raw(), ty))).collect()
    }
}

impl Variable {
    pub fn name<'a>(self) -> &'a [u8] {
        self.node.text(1)
    }

    pub fn ty(self) -> Option<DebugType> {
        self.node.child(3).map(DebugType)
    }

    pub fn is_parameter(self) -> bool {
        unsafe extern "C" {
            fn bsan_is_parameter(variable: LLVMMetadataRef) -> bool;
        }
        llvm!(bsan_is_parameter(self.node.1))
    }
}

impl DebugType {
    const BASE_TYPE: usize = 5;
    const ELEMENTS: usize = 6;
    const EXTRA_DATA: usize = 6;
    const VTABLE_HOLDER: usize = 7;

    const MEMBER: u16 = 0x0d;
    const STRUCTURE: u16 = 0x13;
    const UNION: u16 = 0x17;
    const VARIANT_PART: u16 = 0x33;

    pub fn name<'a>(self) -> &'a str {
        text(|length| llvm!(LLVMDITypeGetName(self.0.1, length)))
    }

    /// The names of the modules around it, innermost first.
    pub fn scope_names<'a>(self) -> Vec<&'a str> {
        let scopes = successors(self.0.child(1), |scope| scope.child(1));
        scopes.map(|scope| str::from_utf8(scope.text(2)).unwrap_or_default()).collect()
    }

    pub fn size(self) -> u64 {
        llvm!(LLVMDITypeGetSizeInBits(self.0.1)) / 8
    }

    /// rustc gives none for a primitive type, which is aligned to its size.
    pub fn alignment(self) -> u64 {
        const DW_TAG_BASE_TYPE: u16 = 0x24;
        let is_primitive = llvm!(LLVMGetDINodeTag(self.0.1)) == DW_TAG_BASE_TYPE;
        let stated = u64::from(llvm!(LLVMDITypeGetAlignInBits(self.0.1))) / 8;
        Some(if is_primitive { self.size() } else { stated })
            .filter(|it| it.is_power_of_two())
            .unwrap_or(1)
    }

    pub fn offset(self) -> u64 {
        llvm!(LLVMDITypeGetOffsetInBits(self.0.1)) / 8
    }

    pub fn is_pointer(self) -> bool {
        const DW_TAG_POINTER_TYPE: u16 = 0x0f;
        llvm!(LLVMGetDINodeTag(self.0.1)) == DW_TAG_POINTER_TYPE
    }

    pub fn is_array(self) -> bool {
        const DW_TAG_ARRAY_TYPE: u16 = 0x01;
        llvm!(LLVMGetDINodeTag(self.0.1)) == DW_TAG_ARRAY_TYPE
    }

    /// Whether it is a struct, a union, or an enum with fields.
    pub fn is_composite(self) -> bool {
        [Self::STRUCTURE, Self::UNION].contains(&llvm!(LLVMGetDINodeTag(self.0.1)))
    }

    /// The members that share their bytes: those of a union, or the variants of an enum.
    pub fn alternatives(self) -> Vec<DebugType> {
        match self.elements(Self::STRUCTURE, Self::VARIANT_PART).pop() {
            Some(part) => part.elements(Self::VARIANT_PART, Self::MEMBER),
            None => self.elements(Self::UNION, Self::MEMBER),
        }
    }

    /// For the type of a vtable, that of the values which it describes.
    pub fn vtable_holder(self) -> Option<DebugType> {
        self.is_composite().then(|| self.0.child(Self::VTABLE_HOLDER).map(DebugType))?
    }

    /// What a pointer points to, an array's element, or the type of a member.
    pub fn base(self) -> Option<DebugType> {
        self.0.child(Self::BASE_TYPE).map(DebugType)
    }

    /// The members of a struct, in the order of their declaration.
    pub fn members(self) -> Vec<DebugType> {
        self.elements(Self::STRUCTURE, Self::MEMBER)
    }

    /// The variants of an enum that has fields and no niche, each after the value of its tag.
    pub fn tagged_variants(self) -> Option<Vec<(i64, DebugType)>> {
        let part = self.elements(Self::STRUCTURE, Self::VARIANT_PART).pop()?;
        let tagged = |member: DebugType| {
            let tag = member.0.operands().into_iter().nth(Self::EXTRA_DATA)??.integer()?;
            Some((tag, member.base()?))
        };
        part.elements(Self::VARIANT_PART, Self::MEMBER).into_iter().map(tagged).collect()
    }

    /// The low 64 bits of each tag, for an enum with no niche.
    pub fn tags(self) -> Vec<i64> {
        const DW_TAG_ENUMERATION_TYPE: u16 = 0x04;
        const DW_TAG_ENUMERATOR: u16 = 0x28;
        unsafe extern "C" {
            fn bsan_enumerator_value(enumerator: LLVMMetadataRef) -> u64;
        }
        let enumerators = self.elements(DW_TAG_ENUMERATION_TYPE, DW_TAG_ENUMERATOR).into_iter();
        let bare = enumerators.map(|it| llvm!(bsan_enumerator_value(it.0.1)) as i64);
        bare.chain(self.tagged_variants().into_iter().flatten().map(|(tag, _)| tag)).collect()
    }

    /// If this has the first DWARF tag, its elements that have the second.
    fn elements(self, own: u16, wanted: u16) -> Vec<DebugType> {
        let has_tag = |node: &Node, tag| llvm!(LLVMGetDINodeTag(node.1)) == tag;
        let list = has_tag(&self.0, own).then(|| self.0.child(Self::ELEMENTS)).flatten();
        let elements = list.map_or(Vec::new(), Node::operands).into_iter().flatten();
        let nodes = elements.map(|element| self.0.wrap(element));
        nodes.filter(|node| has_tag(node, wanted)).map(DebugType).collect()
    }
}

impl Value {
    pub fn location(self) -> Option<Location> {
        Location::new(llvm!(LLVMInstructionGetDebugLoc(self.0)))
    }

    pub fn set_location(self, location: Location) {
        llvm!(LLVMInstructionSetDebugLoc(self.0, location.0));
    }

    /// An instruction's place, or failing that, the first line of its function.
    pub fn location_or_function(self) -> Option<Location> {
        self.location().or_else(|| self.block().function().first_line())
    }

    fn subprogram(self) -> Option<Node> {
        let raw = llvm!(LLVMGetSubprogram(self.0));
        (!raw.is_null()).then(|| Node(self.context().raw(), raw))
    }

    pub fn first_line(self) -> Option<Location> {
        let Node(context, scope) = self.subprogram()?;
        let line = llvm!(LLVMDISubprogramGetLine(scope));
        let outermost = std::ptr::null_mut();
        Location::new(llvm!(LLVMDIBuilderCreateDebugLocation(context, line, 0, scope, outermost)))
    }

    /// A function's name in the source, with no path and no generic arguments.
    pub fn source_name<'a>(self) -> &'a [u8] {
        self.first_line().map_or(&[], |line| line.function_name(self.module()))
    }

    fn described_global(self) -> Option<Node> {
        let mut count = 0;
        let entries = llvm!(LLVMGlobalCopyAllMetadata(self.0, &mut count));
        let is_described = |&node: &LLVMMetadataRef| {
            let kind = llvm!(LLVMGetMetadataKind(node));
            matches!(kind, LLVMMetadataKind::LLVMDIGlobalVariableExpressionMetadataKind)
        };
        let mut nodes =
            (0..count as u32).map(|i| llvm!(LLVMValueMetadataEntriesGetMetadata(entries, i)));
        let described = nodes.find(is_described);
        llvm!(LLVMDisposeValueMetadataEntries(entries));
        Some(Node(
            self.context().raw(),
            llvm!(LLVMDIGlobalVariableExpressionGetVariable(described?)),
        ))
    }

    /// The directory, file, name and line of a global variable's declaration.
    #[expect(clippy::type_complexity)]
    pub fn declaration<'a>(self) -> Option<(&'a [u8], &'a [u8], &'a [u8], u32)> {
        let variable = self.described_global()?;
        let (directory, file) = file_names(llvm!(LLVMDIVariableGetFile(variable.1)));
        let line = llvm!(LLVMDIVariableGetLine(variable.1));
        (line != 0).then(|| (directory, file, variable.text(1), line))
    }

    pub fn global_debug_type(self) -> Option<DebugType> {
        self.described_global()?.child(3).map(DebugType)
    }

    fn type_in_signature(self, index: usize) -> Option<DebugType> {
        let signature = self.subprogram()?.child(4)?;
        signature.child(DebugType::BASE_TYPE)?.child(index).map(DebugType)
    }

    pub fn result_debug_type(self) -> Option<DebugType> {
        self.type_in_signature(0)
    }

    pub fn first_parameter_debug_type(self) -> Option<DebugType> {
        self.type_in_signature(1)
    }

    /// The records that declare variables just before an instruction. A plain one lies at its address.
    fn declarations(self, are_plain: bool) -> impl Iterator<Item = LLVMDbgRecordRef> {
        let some = |raw: LLVMDbgRecordRef| (!raw.is_null()).then_some(raw);
        let first = some(llvm!(LLVMGetFirstDbgRecord(self.0)));
        let records = successors(first, move |&at| some(llvm!(LLVMGetNextDbgRecord(at))));
        records.filter(move |&record| {
            // Expressions are interned, so the empty one can be told by its address.
            let is_plain =
                || llvm!(LLVMDbgVariableRecordGetExpression(record)) == self.empty_expression();
            let kind = llvm!(LLVMDbgRecordGetKind(record));
            matches!(kind, inkwell::llvm_sys::LLVMDbgRecordKind::LLVMDbgRecordDeclare)
                && is_plain() == are_plain
        })
    }

    /// The variables that are declared just before an instruction, whole and at a plain address.
    pub fn declared_variables(self) -> impl Iterator<Item = Variable> {
        self.declarations(true).filter_map(move |record| {
            Some(Variable {
                address: Value::new(llvm!(LLVMDbgVariableRecordGetValue(record, 0)))?,
                location: Location::new(llvm!(LLVMDbgRecordGetDebugLoc(record)))?,
                node: Node(self.context().raw(), llvm!(LLVMDbgVariableRecordGetVariable(record))),
            })
        })
    }

    /// The addresses from which the other variables that are declared there are reached.
    pub fn indirect_variable_addresses(self) -> impl Iterator<Item = Value> {
        let address = |record| Value::new(llvm!(LLVMDbgVariableRecordGetValue(record, 0)));
        self.declarations(false).filter_map(address)
    }

    fn empty_expression(self) -> LLVMMetadataRef {
        let builder = llvm!(LLVMCreateDIBuilder(self.block().function().module().0));
        let empty = llvm!(LLVMDIBuilderCreateExpression(builder, std::ptr::null_mut(), 0));
        llvm!(LLVMDisposeDIBuilder(builder));
        empty
    }
}

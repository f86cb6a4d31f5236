//! Types, and where in them a pointer can travel.

use inkwell::llvm_sys::LLVMTypeKind as Kind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::target::*;

use super::{Module, Type, Value};

/// An integer or pointer inside a value.
#[derive(Clone)]
pub struct Leaf {
    pub offset: u64,
    pub ty: Type,
    /// The indices that lead to it. The last is a lane if it lies in a vector.
    pub path: Vec<u32>,
    pub in_vector: bool,
}

/// Larger arrays are not moved through registers by any front end that matters.
const MAX_LEAVES: u64 = 32;

impl Type {
    fn kind(self) -> Kind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == Kind::LLVMPointerTypeKind && llvm!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    pub fn is_integer(self) -> bool {
        self.kind() == Kind::LLVMIntegerTypeKind
    }

    pub fn is_float(self) -> bool {
        matches!(
            self.kind(),
            Kind::LLVMHalfTypeKind | Kind::LLVMFloatTypeKind | Kind::LLVMDoubleTypeKind
        )
    }

    /// Whether its bits can be taken for an integer's.
    pub fn is_scalar_or_lanes(self) -> bool {
        let lane = if self.is_vector() { self.element() } else { self };
        self.is_pointer() || lane.is_integer() || lane.is_float()
    }

    pub fn is_struct(self) -> bool {
        self.kind() == Kind::LLVMStructTypeKind
    }

    pub fn fields(self) -> Vec<Type> {
        let field = |index| Type(llvm!(LLVMStructGetTypeAtIndex(self.0, index)));
        (0..llvm!(LLVMCountStructElementTypes(self.0))).map(field).collect()
    }

    pub fn is_vector(self) -> bool {
        self.kind() == Kind::LLVMVectorTypeKind
    }

    pub fn is_sized(self) -> bool {
        llvm!(LLVMTypeIsSized(self.0)) != 0
    }

    pub fn is_i64(self) -> bool {
        self.is_integer() && llvm!(LLVMGetIntTypeWidth(self.0)) == 64
    }

    /// Whether a value of this type can be a pointer with its provenance.
    pub fn is_word(self) -> bool {
        self.is_pointer() || self.is_i64()
    }

    pub fn element(self) -> Type {
        Type(llvm!(LLVMGetElementType(self.0)))
    }

    pub fn lanes(self) -> u32 {
        llvm!(LLVMGetVectorSize(self.0))
    }

    pub fn is_variadic(self) -> bool {
        llvm!(LLVMIsFunctionVarArg(self.0)) != 0
    }

    pub fn parameter_count(self) -> usize {
        llvm!(LLVMCountParamTypes(self.0)) as usize
    }

    pub fn parameters(self) -> Vec<Type> {
        let mut raw = vec![std::ptr::null_mut(); self.parameter_count()];
        llvm!(LLVMGetParamTypes(self.0, raw.as_mut_ptr()));
        raw.into_iter().map(Type).collect()
    }

    /// For the type of a function.
    pub fn with_result(self, result: Type) -> Type {
        let mut raw: Vec<_> = self.parameters().iter().map(|ty| ty.0).collect();
        let (count, is_variadic) = (raw.len() as u32, self.is_variadic().into());
        Type(llvm!(LLVMFunctionType(result.0, raw.as_mut_ptr(), count, is_variadic)))
    }

    pub fn result(self) -> Type {
        Type(llvm!(LLVMGetReturnType(self.0)))
    }

    /// The type of a function that returns this one.
    pub fn function(self, parameters: &[Type]) -> Type {
        let mut raw: Vec<_> = parameters.iter().map(|ty| ty.0).collect();
        Type(llvm!(LLVMFunctionType(self.0, raw.as_mut_ptr(), raw.len() as u32, 0)))
    }

    /// The type of a function that returns this one, and takes anything.
    pub fn variadic_function(self) -> Type {
        Type(llvm!(LLVMFunctionType(self.0, std::ptr::null_mut(), 0, 1)))
    }

    pub fn array(self, length: u64) -> Type {
        Type(llvm!(LLVMArrayType2(self.0, length)))
    }

    pub fn constant(self, value: u64) -> Value {
        Value(llvm!(LLVMConstInt(self.0, value, 0)))
    }

    pub fn vector(self, lanes: u32) -> Type {
        Type(llvm!(LLVMVectorType(self.0, lanes)))
    }

    pub fn real(self, value: f64) -> Value {
        Value(llvm!(LLVMConstReal(self.0, value)))
    }

    pub fn undefined(self) -> Value {
        Value(llvm!(LLVMGetUndef(self.0)))
    }

    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }
}

impl Module {
    /// The bytes that a load or store of this type touches.
    pub fn stored_size(self, ty: Type) -> u64 {
        llvm!(LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    pub fn bits(self, ty: Type) -> u64 {
        llvm!(LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    /// The distance between elements of this type.
    pub fn size_of(self, ty: Type) -> u64 {
        llvm!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    /// The offset and type of a field or element.
    pub fn member(self, ty: Type, index: i64) -> (i64, Type) {
        if ty.kind() == Kind::LLVMStructTypeKind {
            let layout = llvm!(LLVMGetModuleDataLayout(self.0));
            let offset = llvm!(LLVMOffsetOfElement(layout, ty.0, index as u32));
            (offset as i64, Type(llvm!(LLVMStructGetTypeAtIndex(ty.0, index as u32))))
        } else {
            (index.wrapping_mul(self.size_of(ty.element()) as i64), ty.element())
        }
    }

    pub fn leaves(self, ty: Type) -> Vec<Leaf> {
        let count = match ty.kind() {
            Kind::LLVMIntegerTypeKind | Kind::LLVMPointerTypeKind => {
                return vec![Leaf { offset: 0, ty, path: Vec::new(), in_vector: false }];
            }
            Kind::LLVMStructTypeKind => llvm!(LLVMCountStructElementTypes(ty.0)).into(),
            Kind::LLVMArrayTypeKind => llvm!(LLVMGetArrayLength2(ty.0)),
            Kind::LLVMVectorTypeKind if ty.element().is_word() => ty.lanes().into(),
            _ => 0,
        };
        let mut leaves = Vec::new();
        for index in (0..count).take_while(|_| count <= MAX_LEAVES) {
            let (offset, member) = self.member(ty, index as i64);
            leaves.extend(self.leaves(member).into_iter().map(|mut leaf| {
                leaf.offset += offset as u64;
                leaf.path.insert(0, index as u32);
                leaf.in_vector |= ty.is_vector();
                leaf
            }));
        }
        leaves
    }

    /// The leaves that can hold a pointer.
    pub fn words(self, ty: Type) -> Vec<Leaf> {
        self.leaves(ty).into_iter().filter(|leaf| leaf.ty.is_word()).collect()
    }
}

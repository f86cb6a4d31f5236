//! Makes an allocation of a global variable when its provenance is first needed.

use bsan_abi::entry::global;
use bsan_abi::memory::OWN_ALLOCATOR;

use super::{Shared, fast};
use crate::ir::{Builder, Linkage, Opcode, Value};
use crate::names;

/// Each costs code and start-up time, so a module's larger tables go without.
const MAX_INITIAL_POINTERS: usize = 256;

/// Whether it is a `panic::Location`. Those go to every call that may panic, and nowhere else.
fn is_source_location(variable: Value) -> bool {
    let file = || {
        let initial =
            variable.initializer().filter(|it| variable.module().size_of(it.ty()) == 24)?;
        let name = initial.element(0).filter(|it| it.is_global_variable())?;
        name.initializer()?.constant_bytes()
    };
    variable.is_anonymous()
        && variable.is_read_only()
        && file().is_some_and(|it| it.ends_with(b".rs\0"))
}

impl Shared {
    /// Its size and flags, unless the linker decides where it ends.
    fn describe(&self, variable: Value) -> Option<(u64, u64)> {
        let ty = variable.value_type();
        if variable.has_section() || !ty.is_sized() || !variable.ty().is_pointer() {
            return None;
        }
        if self.is_rust && is_source_location(variable) {
            return None;
        }
        let is_ours = variable.is_local()
            || matches!(
                variable.linkage(),
                Linkage::LLVMExternalLinkage
                    | Linkage::LLVMLinkOnceODRLinkage
                    | Linkage::LLVMWeakODRLinkage
            );
        let is_exact = is_ours && (!variable.is_declaration() || names::is_rust_symbol(variable));
        let flags = [
            (variable.is_read_only() && !variable.is_declaration(), global::READ_ONLY),
            (variable.is_thread_local(), global::THREAD_LOCAL),
            (!is_exact, global::DECLARATION),
            (variable.is_anonymous() && variable.is_read_only(), global::ANONYMOUS),
        ];
        let flags = flags.iter().filter(|(applies, _)| *applies).map(|(_, flag)| flag).sum();
        Some((self.module.size_of(ty), flags))
    }

    /// `address` differs from `variable` only for a thread-local.
    pub fn global_provenance(
        &mut self,
        builder: &Builder,
        variable: Value,
        address: Value,
    ) -> Value {
        let module = self.module;
        let is_resolved = variable.is_thread_local() == (variable != address);
        let Some((size, flags)) = self.describe(variable).filter(|_| is_resolved) else {
            return module.word(bsan_abi::Provenance::UNKNOWN.0);
        };
        let mut cache = *self.caches.entry(variable).or_insert_with(|| {
            let cache = module.add_private("bsan.word", module.word(u64::MAX)).aligned(8);
            if variable.is_thread_local() {
                cache.make_thread_local();
            }
            cache
        });
        if variable.is_thread_local() {
            cache = builder.intrinsic("llvm.threadlocal.address.p0", module.pointer(), &[cache]);
        }
        let site = self.sites.of_global(module, variable);
        let arguments =
            [cache, builder.to_word(address), module.word(size), module.word(flags), site];
        fast(builder, "global", module.int(64), &arguments)
    }

    /// Starts the runtime, and announces the variables that others can only declare.
    pub fn add_constructor(&mut self) {
        let module = self.module;
        let function = module.add_function("bsan.constructor", module.void().function(&[]));
        function.set_linkage(Linkage::LLVMInternalLinkage);
        let builder = &Builder::at_end(function.add_block());
        builder.call_named("__bsan_init", module.void(), &[], |_| {});
        if self.is_rust {
            builder.call_named("__bsan_rust_loaded", module.void(), &[], |_| {});
        }
        let is_allocator = |at: &Value| !at.is_declaration() && names::is_allocator(*at);
        if module.functions().iter().any(is_allocator) {
            let flag = builder.cast(
                Opcode::LLVMIntToPtr,
                module.word(OWN_ALLOCATOR as u64),
                module.pointer(),
            );
            builder.store(module.int(8).constant(1), flag).volatile();
        }
        let mut allowance = MAX_INITIAL_POINTERS;
        for variable in std::mem::take(&mut self.globals) {
            self.store_initial_pointers(builder, variable, &mut allowance);
            let is_exported = variable.linkage() == Linkage::LLVMExternalLinkage
                && !variable.is_declaration()
                && !variable.is_thread_local()
                && !names::is_rust_symbol(variable);
            if let Some((size, flags)) = self.describe(variable).filter(|_| is_exported) {
                let site = self.sites.of_global(module, variable);
                let flags = module.word(flags | global::EXPORTED);
                let arguments = [builder.to_word(variable), module.word(size), flags, site];
                builder.call_named("__bsan_global", module.int(64), &arguments, |_| {});
            }
        }
        builder.return_nothing();
        module.add_constructor(function);
    }

    /// No store puts a named variable's first pointers in place, so their shadow is written here.
    fn store_initial_pointers(
        &mut self,
        builder: &Builder,
        variable: Value,
        allowance: &mut usize,
    ) {
        let is_own = |variable: Value| {
            self.describe(variable)
                .is_some_and(|(_, flags)| flags & (global::DECLARATION | global::THREAD_LOCAL) == 0)
                && !variable.is_declaration()
        };
        let Some(initial) = variable.initializer() else { return };
        if variable.is_anonymous() || variable.declaration().is_none() || !is_own(variable) {
            return;
        }
        let (mut parts, mut pointers) = (vec![(0, initial)], Vec::new());
        while let Some((offset, part)) = parts.pop().filter(|_| pointers.len() <= *allowance) {
            if part.ty().is_pointer() {
                let is_known = part.base().is_global_variable() && is_own(part.base());
                pointers.extend(is_known.then_some((offset, part)));
            } else if part.opcode().is_none() && !part.ty().is_vector() {
                let place = |index| offset + self.module.member(part.ty(), index).0 as u64;
                parts.extend(part.operands().zip(0..).map(|(field, index)| (place(index), field)));
            }
        }
        let Some(left) = allowance.checked_sub(pointers.len()) else { return };
        *allowance = left;
        for (offset, pointer) in pointers {
            let word = self.global_provenance(builder, pointer.base(), pointer.base());
            let place = builder.to_word(builder.offset(variable, offset));
            let own = self.module.word(bsan_abi::Provenance::OWN_PLACE.0);
            fast(
                builder,
                "store",
                self.module.void(),
                &[place, builder.to_word(pointer), word, own],
            );
        }
    }
}

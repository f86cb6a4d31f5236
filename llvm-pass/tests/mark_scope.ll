; PASSES: bsan-mark,verify
; ENV: BSAN_SCOPE=app::inner app::List::step app::test_*
; ENV: BSAN_LIBRARY_SOURCE=/library
target triple = "x86_64-unknown-linux-gnu"

declare ptr @__rust_retag_reg(ptr, i64, i8, ptr, ptr)
declare void @__rust_retag_mem(ptr, i64, i8, ptr, ptr)
declare void @_RNvC3dep6callee(ptr)

; An item of a listed module. Its callee may be outside, and so is not taken to retag its argument.
; CHECK-LABEL: @in_module(
; CHECK: @bsan.retag(ptr %p,
; CHECK: call void @_RNvC3dep6callee(ptr %{{[0-9a-z]+}})
define void @in_module(ptr %p) !dbg !10 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  call void @_RNvC3dep6callee(ptr noalias %r)
  ret void
}

; The pointer keeps its provenance, and the access is still checked.
; CHECK-LABEL: @elsewhere(
; CHECK-NOT: retag
; CHECK: @bsan.write(ptr %p, i64 1)
define void @elsewhere(ptr %p) !dbg !11 {
  call void @__rust_retag_mem(ptr %p, i64 1, i8 11, ptr null, ptr null)
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

; `inner` does not cover `inner_too`.
; CHECK-LABEL: @longer_name(
; CHECK-NOT: retag
; CHECK: @bsan.write(ptr %p, i64 1)
define void @longer_name(ptr %p) !dbg !12 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

; A trait's method goes by its type.
; CHECK-LABEL: @_RNvXC3appNtC3app4ListNtC3dep4Walk4step(
; CHECK: @bsan.retag(ptr %p,
define void @_RNvXC3appNtC3app4ListNtC3dep4Walk4step(ptr %p) !dbg !13 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

; Another crate's implementation for that type does not.
; CHECK-LABEL: @_RNvXC3depNtC3app4ListNtC3dep4Walk4step(
; CHECK-NOT: retag
; CHECK: @bsan.write(ptr %p, i64 1)
define void @_RNvXC3depNtC3app4ListNtC3dep4Walk4step(ptr %p) !dbg !14 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

; `*` ends a segment.
; CHECK-LABEL: @prefixed(
; CHECK: @bsan.retag(ptr %p,
define void @prefixed(ptr %p) !dbg !15 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

; The standard library is outside, whatever its functions are called.
; CHECK-LABEL: @in_library(
; CHECK-NOT: retag
; CHECK: @bsan.write(ptr %p, i64 1)
define void @in_library(ptr %p) !dbg !16 {
  %r = call ptr @__rust_retag_reg(ptr %p, i64 1, i8 11, ptr null, ptr null)
  store i8 0, ptr %r
  ret void
}

!llvm.ident = !{!0}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!21}
!0 = !{!"rustc version 1.99.1"}
!1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "lib.rs", directory: "/app")
!3 = !DINamespace(name: "app", scope: null)
!4 = !DINamespace(name: "inner", scope: !3)
!5 = !DINamespace(name: "inner_too", scope: !3)
!6 = !DINamespace(name: "{impl#0}", scope: !3)
!7 = !DINamespace(name: "dep", scope: null)
!8 = !DINamespace(name: "{impl#0}", scope: !7)
!9 = !DISubroutineType(types: !{})
!10 = distinct !DISubprogram(name: "in_module", scope: !4, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!11 = distinct !DISubprogram(name: "elsewhere", scope: !3, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!12 = distinct !DISubprogram(name: "f", scope: !5, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!13 = distinct !DISubprogram(name: "step<u8>", linkageName: "_RNvXC3appNtC3app4ListNtC3dep4Walk4step", scope: !6, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!14 = distinct !DISubprogram(name: "step", linkageName: "_RNvXC3depNtC3app4ListNtC3dep4Walk4step", scope: !8, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!15 = distinct !DISubprogram(name: "test_one", scope: !3, file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!16 = distinct !DISubprogram(name: "g", scope: !4, file: !20, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !1)
!20 = !DIFile(filename: "core/src/lib.rs", directory: "/library")
!21 = !{i32 2, !"Debug Info Version", i32 3}

; PASSES: bsan-mark,bsan-lower,verify
target triple = "x86_64-unknown-linux-gnu"

declare ptr @__rust_retag_reg(ptr, i64, i8, ptr, ptr)

; A reference's site names the first variable that holds it. A temporary's names nothing.
; CHECK-DAG: [[NAME:@bsan.text[.0-9]*]] = {{.*}} c"cursor\00"
; CHECK-DAG: [[NAMED:@bsan.site[.0-9]*]] = {{.*}}ptr [[NAME]] to {{.*}}, i32 3, i32 18, i32 trunc{{.*}} }
; CHECK-DAG: [[UNNAMED:@bsan.site[.0-9]*]] = {{.*}}, i32 0, i32 4, i32 5, i32 trunc{{.*}} }
; CHECK-LABEL: define ptr @borrows(
; CHECK: @__bsan_retag({{.*}}, ptr [[NAMED]],
; CHECK: @__bsan_retag({{.*}}, ptr [[UNNAMED]],
define ptr @borrows(ptr %p) !dbg !4 {
  %cursor.dbg.spill = alloca [8 x i8]
  %copy.dbg.spill = alloca [8 x i8]
  %cursor = call ptr @__rust_retag_reg(ptr %p, i64 4, i8 10, ptr null, ptr null), !dbg !9
  store ptr %cursor, ptr %cursor.dbg.spill
    #dbg_declare(ptr %cursor.dbg.spill, !7, !DIExpression(), !9)
  store ptr %cursor, ptr %copy.dbg.spill
    #dbg_declare(ptr %copy.dbg.spill, !8, !DIExpression(), !9)
  %temporary = call ptr @__rust_retag_reg(ptr %cursor, i64 4, i8 10, ptr null, ptr null), !dbg !10
  ret ptr %temporary
}

!llvm.ident = !{!0}
!llvm.module.flags = !{!1}
!llvm.dbg.cu = !{!2}
!0 = !{!"rustc version 1.99.1"}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !3, emissionKind: FullDebug)
!3 = !DIFile(filename: "main.rs", directory: "/app")
!4 = distinct !DISubprogram(name: "borrows", file: !3, line: 2, type: !5, unit: !2, spFlags: DISPFlagDefinition)
!5 = !DISubroutineType(types: !{null})
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, name: "&mut u32", baseType: null, size: 64)
!7 = !DILocalVariable(name: "cursor", scope: !4, file: !3, line: 3, type: !6)
!8 = !DILocalVariable(name: "copy", scope: !4, file: !3, line: 3, type: !6)
!9 = !DILocation(line: 3, column: 18, scope: !4)
!10 = !DILocation(line: 4, column: 5, scope: !4)

; PASSES: function(bsan-simplify)
; Flags: 8 is a shared reference, 10 a mutable one, 0 one to cells, and 1 more is protected.
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @opaque()
declare void @takes(ptr)

; CHECK-LABEL: @undisturbed(
; CHECK-NEXT: @bsan.reborrow(ptr %p, i64 4)
; CHECK-NEXT: @bsan.write(ptr %p, i64 4)
; CHECK-NEXT: ret void
define void @undisturbed(ptr %p) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @bsan.write(ptr %r, i64 4)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @foreign_write_before_use(
; CHECK: @bsan.retag(
define void @foreign_write_before_use(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.write(ptr %other, i64 4)
  call void @bsan.read(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @foreign_write_after_last_use(
; CHECK-NOT: @bsan.retag(
define void @foreign_write_after_last_use(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.read(ptr %r, i64 4)
  call void @bsan.write(ptr %other, i64 4)
  ret void
}

; CHECK-LABEL: @foreign_write_beside_it(
; CHECK-NOT: @bsan.retag(
define void @foreign_write_beside_it(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  %beside = getelementptr i8, ptr %p, i64 4
  call void @bsan.write(ptr %beside, i64 4)
  call void @bsan.read(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @call_while_protected(
; CHECK: @bsan.retag(
define void @call_while_protected(ptr %p) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 9, ptr null, i64 %scope)
  call void @opaque()
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @foreign_read_between_writes(
; CHECK: @bsan.retag(
define void @foreign_read_between_writes(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  call void @bsan.read(ptr %other, i64 4)
  call void @bsan.write(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @foreign_read_before_only_write(
; CHECK-NOT: @bsan.retag(
define void @foreign_read_before_only_write(ptr %p, ptr %other) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.read(ptr %other, i64 4)
  call void @bsan.write(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @write_through_shared(
; CHECK: @bsan.retag(
define void @write_through_shared(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @folds_into_stricter_child(
; CHECK-NEXT: @bsan.reborrow(ptr %p, i64 8)
; CHECK-NEXT: %child = call ptr @bsan.retag(ptr %p, i64 4, i64 8,
define ptr @folds_into_stricter_child(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 8, i64 10, ptr null, i64 0)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 8, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @child_is_laxer(
; CHECK-NEXT: %r = call ptr @bsan.retag(
define ptr @child_is_laxer(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 10, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @child_born_after_write(
; CHECK-NEXT: %r = call ptr @bsan.retag(
define ptr @child_born_after_write(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 10, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @callee_retags_it(
; CHECK-NOT: @bsan.retag(
define void @callee_retags_it(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @takes(ptr "bsan-retagged-unique" %r)
  ret void
}

; CHECK-LABEL: @callee_may_keep_it(
; CHECK: @bsan.retag(
define void @callee_may_keep_it(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @takes(ptr %r)
  ret void
}

; CHECK-LABEL: @frozen_under_frozen(
; CHECK: %r = call ptr @bsan.retag(
; CHECK: @bsan.reborrow(ptr %r, i64 4)
; CHECK-NEXT: ret ptr %r
define ptr @frozen_under_frozen(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @opaque()
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 8, ptr null, i64 0)
  ret ptr %child
}

; CHECK-LABEL: @all_cells(
; CHECK-NEXT: @bsan.span(ptr %p, i64 4)
; CHECK-NEXT: ret ptr %p
define ptr @all_cells(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 0, ptr null, i64 0)
  ret ptr %r
}

; The reference from the turn before is used after this turn's has written.
; CHECK-LABEL: @earlier_turn(
; CHECK: @bsan.retag(
define void @earlier_turn(ptr %p, i1 %again) {
start:
  br label %turn
turn:
  %earlier = phi ptr [ null, %start ], [ %r, %turn ]
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.write(ptr %r, i64 4)
  call void @bsan.read(ptr %earlier, i64 4)
  br i1 %again, label %turn, label %done
done:
  ret void
}

; CHECK-LABEL: @protected_cells_are_stricter(
; CHECK: %r = call ptr @bsan.retag(
define ptr @protected_cells_are_stricter(ptr %p) !dbg !2 {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 3, ptr null, i64 %scope)
  %child = call ptr @bsan.retag(ptr %r, i64 4, i64 2, ptr null, i64 0), !dbg !3
  call void @bsan.leave(i64 %scope)
  ret ptr %child
}

; CHECK-LABEL: @release_spares_its_range(
; CHECK-NOT: %r = call ptr @bsan.retag(
define void @release_spares_its_range(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %held = call ptr @bsan.retag(ptr %other, i64 4, i64 11, ptr null, i64 %scope)
  call void @takes(ptr %held)
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.leave(i64 %scope)
  call void @bsan.write(ptr %r, i64 4)
  ret void
}

; CHECK-LABEL: @release_may_strike_beside_it(
; CHECK: %r = call ptr @bsan.retag(
define void @release_may_strike_beside_it(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %held = call ptr @bsan.retag(ptr %other, i64 4, i64 11, ptr null, i64 %scope)
  call void @takes(ptr %held)
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 10, ptr null, i64 0)
  call void @bsan.leave(i64 %scope)
  call void @bsan.write(ptr %r, i64 5)
  ret void
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!4}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !DIFile(filename: "user.rs", directory: "/project")
!2 = distinct !DISubprogram(name: "user", file: !1, type: !DISubroutineType(types: !{}), unit: !4, spFlags: DISPFlagDefinition)
!3 = !DILocation(line: 1, scope: !2)
!4 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1)

; PASSES: cgscc(function(bsan-simplify))
; Flags: 8 is a shared reference, 10 a mutable one, 14 a box, and 1 more is protected.
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @llvm.lifetime.start.p0(ptr)
declare void @opaque()
declare void @takes(ptr)
declare void @panics(ptr) noreturn "bsan-panics"
@kept = global ptr null

; CHECK-LABEL: @outer_protector_answers(
; CHECK: %outer = call ptr @bsan.retag(
; CHECK-NOT: @bsan.retag(
define void @outer_protector_answers(ptr %p) {
  %first = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 11, ptr null, i64 %first)
  %second = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %second)
  call void @opaque()
  call void @bsan.leave(i64 %second)
  call void @bsan.write(ptr %outer, i64 4)
  call void @bsan.leave(i64 %first)
  ret void
}

; CHECK-LABEL: @outer_has_leaked(
; CHECK: %inner = call ptr @bsan.retag(
define void @outer_has_leaked(ptr %p) {
  %first = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 11, ptr null, i64 %first)
  store ptr %outer, ptr @kept
  %second = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %second)
  call void @opaque()
  call void @bsan.leave(i64 %second)
  call void @bsan.leave(i64 %first)
  ret void
}

; CHECK-LABEL: @outer_leaks_in_an_earlier_turn(
; CHECK: %inner = call ptr @bsan.retag(
define void @outer_leaks_in_an_earlier_turn(ptr %p, i1 %again) {
  %first = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 11, ptr null, i64 %first)
  br label %turn
turn:
  %second = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %second)
  call void @opaque()
  call void @bsan.leave(i64 %second)
  call void @takes(ptr %outer)
  br i1 %again, label %turn, label %done
done:
  call void @bsan.leave(i64 %first)
  ret void
}

; CHECK-LABEL: @outer_is_handed_on_meanwhile(
; CHECK: %inner = call ptr @bsan.retag(
define void @outer_is_handed_on_meanwhile(ptr %p) {
  %first = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 11, ptr null, i64 %first)
  %second = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %second)
  call void @takes(ptr %outer)
  call void @bsan.leave(i64 %second)
  call void @bsan.leave(i64 %first)
  ret void
}

; CHECK-LABEL: @outer_is_unprotected(
; CHECK: %inner = call ptr @bsan.retag(
define ptr @outer_is_unprotected(ptr %p) {
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 10, ptr null, i64 0)
  %scope = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %scope)
  call void @opaque()
  call void @bsan.leave(i64 %scope)
  ret ptr %outer
}

; CHECK-LABEL: @outer_may_be_freed(
; CHECK: %inner = call ptr @bsan.retag(
define void @outer_may_be_freed(ptr %p) {
  %first = call i64 @bsan.enter()
  %outer = call ptr @bsan.retag(ptr %p, i64 8, i64 15, ptr null, i64 %first)
  %second = call i64 @bsan.enter()
  %inner = call ptr @bsan.retag(ptr %outer, i64 4, i64 11, ptr null, i64 %second)
  call void @takes(ptr %inner)
  call void @bsan.leave(i64 %second)
  call void @bsan.leave(i64 %first)
  ret void
}

; CHECK-LABEL: @last_use_takes_over(
; CHECK-NOT: @bsan.retag(
; CHECK: call void @takes(ptr %slot)
define void @last_use_takes_over() {
  %slot = alloca i64
  call void @bsan.write(ptr %slot, i64 8)
  %r = call ptr @bsan.retag(ptr %slot, i64 8, i64 10, ptr null, i64 0)
  call void @takes(ptr %r)
  ret void
}

; CHECK-LABEL: @owner_is_used_later(
; CHECK: @bsan.retag(
define void @owner_is_used_later() {
  %slot = alloca i64
  %r = call ptr @bsan.retag(ptr %slot, i64 8, i64 10, ptr null, i64 0)
  call void @takes(ptr %r)
  call void @bsan.read(ptr %slot, i64 8)
  call void @opaque()
  ret void
}

; CHECK-LABEL: @shared_last_use(
; CHECK: @bsan.retag(
define void @shared_last_use() {
  %slot = alloca i64
  %r = call ptr @bsan.retag(ptr %slot, i64 8, i64 8, ptr null, i64 0)
  call void @takes(ptr %r)
  ret void
}

; CHECK-LABEL: @copies(ptr "bsan-keeps-nothing" "bsan-written" %to, ptr "bsan-keeps-nothing" %from)
define internal void @copies(ptr %to, ptr %from) {
  call void @bsan.read(ptr %from, i64 4)
  call void @bsan.write(ptr %to, i64 4)
  ret void
}

; CHECK-LABEL: @returns_it(ptr %p)
define internal ptr @returns_it(ptr %p) {
  ret ptr %p
}

; CHECK-LABEL: @may_be_replaced(ptr %p)
define void @may_be_replaced(ptr %p) {
  ret void
}

; CHECK-LABEL: @callee_writes_elsewhere(
; CHECK-NOT: @bsan.retag(
define void @callee_writes_elsewhere(ptr %p) {
  %slot = alloca i64
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 9, ptr null, i64 %scope)
  call void @copies(ptr %slot, ptr %p)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @callee_may_write_there(
; CHECK: @bsan.retag(
define void @callee_may_write_there(ptr %p, ptr %other) {
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 9, ptr null, i64 %scope)
  call void @copies(ptr %other, ptr %p)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @callee_may_read_what_was_written(
; CHECK: @bsan.retag(
define void @callee_may_read_what_was_written(ptr %p, ptr %other) {
  %slot = alloca i64
  %scope = call i64 @bsan.enter()
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 11, ptr null, i64 %scope)
  call void @bsan.write(ptr %r, i64 4)
  call void @copies(ptr %slot, ptr %other)
  call void @bsan.leave(i64 %scope)
  ret void
}

; CHECK-LABEL: @only_for_a_message(
; CHECK-NOT: @bsan.retag(
; CHECK: @bsan.assign(ptr %p, i64 0)
define void @only_for_a_message(ptr %p) {
  %r = call ptr @bsan.retag(ptr %p, i64 4, i64 8, ptr null, i64 0)
  call void @panics(ptr %r)
  unreachable
}

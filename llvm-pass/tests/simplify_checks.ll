; PASSES: function(bsan-simplify)
target triple = "x86_64-unknown-linux-gnu"
declare ptr @bsan.retag(ptr, i64, i64, ptr, i64) nounwind
declare void @bsan.read(ptr, i64) nounwind
declare void @bsan.write(ptr, i64) nounwind
declare i64 @bsan.enter() nounwind
declare void @bsan.leave(i64) nounwind
declare void @opaque()

; CHECK-LABEL: @repeated(
; CHECK-NEXT: @bsan.write(ptr %p, i64 8)
; CHECK-NEXT: ret void
define void @repeated(ptr %p) {
  call void @bsan.write(ptr %p, i64 8)
  call void @bsan.read(ptr %p, i64 4)
  call void @bsan.write(ptr %p, i64 8)
  ret void
}

; CHECK-LABEL: @foreign_read_freezes(
; CHECK-COUNT-2: @bsan.write(ptr %p, i64 8)
define void @foreign_read_freezes(ptr %p, ptr %other) {
  call void @bsan.write(ptr %p, i64 8)
  call void @bsan.read(ptr %other, i64 8)
  call void @bsan.write(ptr %p, i64 8)
  ret void
}

; CHECK-LABEL: @call_in_loop(
; CHECK-COUNT-2: @bsan.read(ptr %p, i64 8)
define void @call_in_loop(ptr %p, i1 %again) {
  call void @bsan.read(ptr %p, i64 8)
  br label %turn
turn:
  call void @bsan.read(ptr %p, i64 8)
  call void @opaque()
  br i1 %again, label %turn, label %done
done:
  ret void
}

; CHECK-LABEL: @plain_slot(
; CHECK-NEXT: ret i32 7
define i32 @plain_slot() {
  %x = alloca i32
  call void @bsan.write(ptr %x, i64 4)
  store i32 7, ptr %x
  call void @bsan.read(ptr %x, i64 4)
  %v = load i32, ptr %x
  ret i32 %v
}

; CHECK-LABEL: @past_the_end(
; CHECK: @bsan.within(ptr %x, i64 8, ptr %x, i64 4,
define void @past_the_end() {
  %x = alloca i32
  call void @bsan.write(ptr %x, i64 8)
  store i64 7, ptr %x
  ret void
}

; CHECK-LABEL: @after_scope(
; CHECK: @llvm.lifetime.end
; CHECK-NEXT: @bsan.read(ptr %x, i64 4)
define i32 @after_scope() {
  %x = alloca i32
  call void @llvm.lifetime.start.p0(ptr %x)
  call void @llvm.lifetime.end.p0(ptr %x)
  call void @bsan.read(ptr %x, i64 4)
  %v = load i32, ptr %x
  ret i32 %v
}

; Another variant may keep a pointer where this one has two halves.
; CHECK-LABEL: @word_stays_whole(
; CHECK-NOT: store i32
; CHECK: store {{ptr|i64}}
define i32 @word_stays_whole(ptr %from, ptr %to) {
  %x = alloca [8 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %x, ptr %from, i64 8, i1 false)
  %high = getelementptr i8, ptr %x, i64 4
  %v = load i32, ptr %high
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %x, i64 8, i1 false)
  ret i32 %v
}

; PASSES: bsan-mark,function(bsan-simplify),bsan-lower
; Each claim of rustc's is checked once, and only where it is in doubt.

declare noundef zeroext i1 @is_ready()

; CHECK-LABEL: @through_raw_pointer(
; CHECK: @bsan.fast.aligned(
; CHECK: load i32, ptr %p
; CHECK: @bsan.fast.loaded(
define i32 @through_raw_pointer(ptr %p) {
  %value = load i32, ptr %p, align 4, !noundef !1
  ret i32 %value
}

; The check of the read does for the value too.
; CHECK-LABEL: @_Rthrough_reference(
; CHECK-NOT: @bsan.fast.aligned(
; CHECK: @bsan.fast.read_4(
; CHECK-NOT: @bsan.fast.
; CHECK: ret i32
define i32 @_Rthrough_reference(ptr align 8 %p) {
  %field = getelementptr i8, ptr %p, i64 4
  %value = load i32, ptr %field, align 4, !noundef !1, !range !2
  ret i32 %value
}

; CHECK-LABEL: @_Runtyped_copy(
; CHECK-NOT: @bsan.fast.loaded(
; CHECK: [[MARKS:%.*]] = call i64 @bsan.fast.marks(
; CHECK: @bsan.fast.clear_2(
; CHECK: store i16
; CHECK: @bsan.fast.carry(i64 {{.*}}, i64 [[MARKS]])
define void @_Runtyped_copy(ptr align 2 %to, ptr align 2 %from) {
  %bytes = load i16, ptr %from, align 2
  store i16 %bytes, ptr %to, align 2
  ret void
}

; CHECK-LABEL: @_Rfrom_c(
; CHECK: @bsan.fast.binding(
; CHECK: call i8 @is_ready()
; CHECK: @bsan.fast.valid(
define i1 @_Rfrom_c() {
  %flag = call zeroext i1 @is_ready()
  ret i1 %flag
}

; CHECK-LABEL: @_Rin_registers(
; CHECK-NOT: @bsan.fast.
; CHECK: ret i32
define i32 @_Rin_registers(i1 %choice) {
  %slot = alloca i32, align 4
  %tag = select i1 %choice, i32 0, i32 2
  store i32 %tag, ptr %slot, align 4
  %value = load i32, ptr %slot, align 4, !noundef !1, !range !2
  ret i32 %value
}

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.99.1"}
!1 = !{}
!2 = !{i32 0, i32 3}

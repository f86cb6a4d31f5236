; PASSES: bsan-mark,bsan-lower,verify
target triple = "x86_64-unknown-linux-gnu"

; Each lane is checked at its own index, and its shadow cleared.
; CHECK-LABEL: @scatters(
; CHECK: [[INDEX:%.*]] = extractelement <2 x i64> %indices, i64 1
; CHECK: mul i64 [[INDEX]], 8
; CHECK-COUNT-2: @bsan.fast.write_any(
; CHECK-COUNT-2: @__bsan_clear(
; CHECK: @llvm.x86.avx512.mask.scatterdiv2.di(
define void @scatters(ptr %base, <2 x i1> %mask, <2 x i64> %indices, <2 x i64> %data) {
  call void @llvm.x86.avx512.mask.scatterdiv2.di(ptr %base, <2 x i1> %mask, <2 x i64> %indices, <2 x i64> %data, i32 8)
  ret void
}

; CHECK-LABEL: @gathers(
; CHECK-COUNT-2: @bsan.fast.read_any(
; CHECK-NOT: @__bsan_clear(
; CHECK: @llvm.x86.avx512.mask.gather3div2.di(
define void @gathers(ptr %base, <2 x i1> %mask, <2 x i64> %indices) {
  %data = call <2 x i64> @llvm.x86.avx512.mask.gather3div2.di(<2 x i64> zeroinitializer, ptr %base, <2 x i64> %indices, <2 x i1> %mask, i32 8)
  ret void
}

; CHECK-LABEL: @compresses(
; CHECK: @bsan.fast.write(i64 {{.*}}, i64 12,
; CHECK: @__bsan_clear(i64 {{.*}}, i64 12)
define void @compresses(ptr %to, <4 x i32> %data) {
  call void @llvm.masked.compressstore.v4i32(<4 x i32> %data, ptr %to, <4 x i1> <i1 1, i1 0, i1 1, i1 1>)
  ret void
}

; Only the second lane is on, and it becomes two bytes.
; CHECK-LABEL: @narrows(
; CHECK: [[SECOND:%.*]] = getelementptr i8, ptr %to, i64 2
; CHECK: @bsan.fast.write(i64 {{.*}}, i64 2,
; CHECK-NOT: @bsan.fast.write
; CHECK: @llvm.x86.avx512.mask.pmov.qw.mem.128(
define void @narrows(ptr %to, <2 x i64> %data) {
  call void @llvm.x86.avx512.mask.pmov.qw.mem.128(ptr %to, <2 x i64> %data, i8 2)
  ret void
}

; CHECK-LABEL: @writes_unknown_bytes(
; CHECK: @bsan.fast.forget_unless(i1 false,
; CHECK: @llvm.x86.xsave(
define void @writes_unknown_bytes(ptr %area) {
  call void @llvm.x86.xsave(ptr %area, i32 0, i32 7)
  ret void
}

; CHECK-LABEL: @prefetches(
; CHECK-NOT: forget
; CHECK: ret void
define void @prefetches(ptr %soon) {
  call void @llvm.prefetch.p0(ptr %soon, i32 1, i32 3, i32 1)
  ret void
}

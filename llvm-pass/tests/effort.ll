; PASSES: bsan-mark,function(bsan-split-edges),bsan-lower,bsan-effort,bsan-expand,verify
target triple = "x86_64-unknown-linux-gnu"

declare void @use(ptr)

; The first and the second slot share a place, but the third lives beside both.
; CHECK: Function Attrs: {{.*}}optnone
; CHECK-NEXT: @straight(
; CHECK-DAG: [[SHARED:%.*]] = alloca [64 x i8], align 16
; CHECK-DAG: %third = alloca [8 x i8]
; CHECK: call void @__bsan_fast_forget_unless_plain(
; CHECK: call void @use(ptr [[SHARED]])
; A fiber may have come back from that call on another thread.
; CHECK: call ptr @__bsan_fast_thread()
; CHECK: call void @use(ptr [[SHARED]])
; CHECK: call void @use(ptr %third)
define void @straight() {
  %first = alloca [64 x i8], align 8
  %second = alloca [32 x i8], align 16
  %third = alloca [8 x i8], align 8
  call void @llvm.lifetime.start.p0(ptr %third)
  call void @llvm.lifetime.start.p0(ptr %first)
  call void @use(ptr %first)
  call void @llvm.lifetime.end.p0(ptr %first)
  call void @llvm.lifetime.start.p0(ptr %second)
  call void @use(ptr %second)
  call void @llvm.lifetime.end.p0(ptr %second)
  call void @use(ptr %third)
  call void @llvm.lifetime.end.p0(ptr %third)
  ret void
}

; The later slot is still live when the next turn starts the earlier one.
; CHECK: Function Attrs: {{.*}}optnone
; CHECK-NEXT: @outlives_a_turn(
; CHECK-DAG: %early = alloca
; CHECK-DAG: %late = alloca
define void @outlives_a_turn(i1 %again, ptr %p) {
entry:
  %early = alloca i8
  %late = alloca i8
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  call void @use(ptr %p)
  br label %turn
turn:
  call void @llvm.lifetime.start.p0(ptr %early)
  call void @llvm.lifetime.end.p0(ptr %early)
  call void @llvm.lifetime.start.p0(ptr %late)
  br i1 %again, label %turn, label %done
done:
  ret void
}

; An interpreter's loop has its checks inline, however heavy it is.
; CHECK-LABEL: @interprets(
; CHECK-NOT: @__bsan_fast_
; CHECK: ret void
define void @interprets(ptr %code) {
entry:
  br label %turn
turn:
  %operation = load i8, ptr %code
  switch i8 %operation, label %done [
    i8 0, label %step  i8 1, label %step  i8 2, label %step  i8 3, label %step  i8 4, label %step  i8 5, label %step
    i8 6, label %step  i8 7, label %step  i8 8, label %step  i8 9, label %step  i8 10, label %step  i8 11, label %step
    i8 12, label %step  i8 13, label %step  i8 14, label %step  i8 15, label %step  i8 16, label %step  i8 17, label %step
    i8 18, label %step  i8 19, label %step  i8 20, label %step  i8 21, label %step  i8 22, label %step  i8 23, label %step
  ]
step:
  %p0 = load ptr, ptr %code
  %p1 = load ptr, ptr %p0  %p2 = load ptr, ptr %p1  %p3 = load ptr, ptr %p2  %p4 = load ptr, ptr %p3
  %p5 = load ptr, ptr %p4  %p6 = load ptr, ptr %p5  %p7 = load ptr, ptr %p6  %p8 = load ptr, ptr %p7
  %p9 = load ptr, ptr %p8  %p10 = load ptr, ptr %p9  %p11 = load ptr, ptr %p10  %p12 = load ptr, ptr %p11
  %p13 = load ptr, ptr %p12  %p14 = load ptr, ptr %p13  %p15 = load ptr, ptr %p14  %p16 = load ptr, ptr %p15
  %p17 = load ptr, ptr %p16  %p18 = load ptr, ptr %p17  %p19 = load ptr, ptr %p18  %p20 = load ptr, ptr %p19
  %p21 = load ptr, ptr %p20  %p22 = load ptr, ptr %p21  %p23 = load ptr, ptr %p22  %p24 = load ptr, ptr %p23
  %p25 = load ptr, ptr %p24  %p26 = load ptr, ptr %p25  %p27 = load ptr, ptr %p26  %p28 = load ptr, ptr %p27
  %p29 = load ptr, ptr %p28  %p30 = load ptr, ptr %p29  %p31 = load ptr, ptr %p30  %p32 = load ptr, ptr %p31
  %p33 = load ptr, ptr %p32  %p34 = load ptr, ptr %p33  %p35 = load ptr, ptr %p34  %p36 = load ptr, ptr %p35
  %p37 = load ptr, ptr %p36  %p38 = load ptr, ptr %p37  %p39 = load ptr, ptr %p38  %p40 = load ptr, ptr %p39
  %p41 = load ptr, ptr %p40  %p42 = load ptr, ptr %p41  %p43 = load ptr, ptr %p42  %p44 = load ptr, ptr %p43
  %p45 = load ptr, ptr %p44  %p46 = load ptr, ptr %p45  %p47 = load ptr, ptr %p46  %p48 = load ptr, ptr %p47
  %p49 = load ptr, ptr %p48  %p50 = load ptr, ptr %p49  %p51 = load ptr, ptr %p50  %p52 = load ptr, ptr %p51
  %p53 = load ptr, ptr %p52  %p54 = load ptr, ptr %p53  %p55 = load ptr, ptr %p54  %p56 = load ptr, ptr %p55
  %p57 = load ptr, ptr %p56  %p58 = load ptr, ptr %p57  %p59 = load ptr, ptr %p58  %p60 = load ptr, ptr %p59
  %p61 = load ptr, ptr %p60  %p62 = load ptr, ptr %p61  %p63 = load ptr, ptr %p62  %p64 = load ptr, ptr %p63
  br label %turn
done:
  ret void
}

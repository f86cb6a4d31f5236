; The inline fast paths of the checks that need no borrow tree. It follows `fast_paths.ll`, and uses its
; functions and metadata. A rule is a constant, so most of its test folds away where this is inlined.

define linkonce_odr i64 @bsan.fast.field(ptr %rule, i64 %offset) {
  %place = getelementptr i8, ptr %rule, i64 %offset
  %field = load i64, ptr %place, align 8
  ret i64 %field
}

; %ones has a one in each byte to compare. A byte above one with the fill may seem to have it too.
define linkonce_odr i1 @bsan.fast.has_fill(i64 %value, i64 %ones) {
  %fill = mul i64 %ones, $FILL$
  %zeros = xor i64 %value, %fill
  %borrowed = sub i64 %zeros, %ones
  %flipped = xor i64 %zeros, -1
  %tops = shl i64 %ones, 7
  %both = and i64 %borrowed, %flipped
  %found = and i64 %both, %tops
  %any = icmp ne i64 %found, 0
  ret i1 %any
}

define linkonce_odr i1 @bsan.fast.is_invalid(i64 %value, ptr %rule) {
  %low = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_LOW$)
  %span = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_SPAN$)
  %gap.start = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_GAP_START$)
  %gap = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_GAP$)
  %clear = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_CLEAR_BITS$)
  %above = sub i64 %value, %low
  %outside = icmp ugt i64 %above, %span
  %into = sub i64 %value, %gap.start
  %in.gap = icmp ult i64 %into, %gap
  %bits = and i64 %value, %clear
  %odd = icmp ne i64 %bits, 0
  %either = or i1 %outside, %in.gap
  %invalid = or i1 %either, %odd
  ret i1 %invalid
}

define linkonce_odr void @bsan.fast.loaded(i64 %address, i64 %value, ptr %rule, i64 %origin, ptr %site) {
  %ones = call i64 @bsan.fast.field(ptr %rule, i64 $RULE_WATCHED$)
  %filled = call i1 @bsan.fast.has_fill(i64 %value, i64 %ones)
  br i1 %filled, label %slow, label %judge, !prof !1
judge:
  %invalid = call i1 @bsan.fast.is_invalid(i64 %value, ptr %rule)
  br i1 %invalid, label %slow, label %done, !prof !1
slow:
  call preserve_mostcc void @__bsan_loaded$PRESERVING$(i64 %address, i64 %value, ptr %rule, i64 %origin, ptr %site)
  br label %done
done:
  ret void
}

; %marks are those that the value had where it was loaded.
define linkonce_odr void @bsan.fast.typed(i64 %address, i64 %value, ptr %rule, i64 %origin, ptr %site, i64 %marks) {
  %invalid = call i1 @bsan.fast.is_invalid(i64 %value, ptr %rule)
  %unwritten = icmp ne i64 %marks, 0
  %bad = or i1 %invalid, %unwritten
  br i1 %bad, label %report, label %done, !prof !1
report:
  call void @__bsan_bad_value(i64 %address, i64 %value, ptr %rule, i64 %origin, ptr %site, i64 %marks)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.valid(i64 %value, ptr %rule, ptr %site) {
  call void @bsan.fast.typed(i64 0, i64 %value, ptr %rule, i64 0, ptr %site, i64 0)
  ret void
}

define linkonce_odr i64 @bsan.fast.marks(i64 %address, i64 %value, i64 %size) {
first:
  %bits = shl i64 %size, 3
  %spare = sub i64 64, %bits
  %ones = lshr i64 $ONES$, %spare
  %filled = call i1 @bsan.fast.has_fill(i64 %value, i64 %ones)
  br i1 %filled, label %look, label %done, !prof !1
look:
  %found = call i64 @__bsan_marks(i64 %address, i64 %size)
  br label %done
done:
  %marks = phi i64 [ 0, %first ], [ %found, %look ]
  ret i64 %marks
}

define linkonce_odr void @bsan.fast.carry(i64 %address, i64 %marks) {
  %any = icmp ne i64 %marks, 0
  br i1 %any, label %carry, label %done, !prof !1
carry:
  call void @__bsan_carry_marks(i64 %address, i64 %marks)
  br label %done
done:
  ret void
}

; The provenance in the slot of an address, whose card is set.
define linkonce_odr i64 @bsan.fast.slot_word(i64 %address) {
  %slot = call ptr @bsan.fast.shadow(i64 %address)
  %place = getelementptr i8, ptr %slot, i64 $SLOT_PROVENANCE$
  %word = load i64, ptr %place, align 8
  ret i64 %word
}

; Follows a store that may end in a later word than it starts in.
define linkonce_odr void @bsan.fast.overhang(i64 %address, i64 %size) {
  %end = add i64 %address, %size
  %last = sub i64 %end, 1
  %card = call i8 @bsan.fast.card(i64 %last)
  %empty = icmp eq i8 %card, 0
  br i1 %empty, label %done, label %look
look:
  %word = call i64 @bsan.fast.slot_word(i64 %last)
  %marked = icmp eq i64 %word, $UNWRITTEN$
  br i1 %marked, label %clear, label %done, !prof !1
clear:
  call preserve_mostcc void @__bsan_written$PRESERVING$(i64 %address, i64 %size)
  br label %done
done:
  ret void
}

define linkonce_odr i1 @bsan.fast.is_misaligned(i64 %address, i64 %claim) {
  %mask = lshr i64 %claim, $CLAIM_MASK_SHIFT$
  %bits = and i64 %address, %mask
  %odd = icmp ne i64 %bits, 0
  ret i1 %odd
}

define linkonce_odr void @bsan.fast.misaligned_if(i1 %wrong, i64 %address, i64 %claim, ptr %site) {
  br i1 %wrong, label %report, label %done, !prof !1
report:
  call preserve_mostcc void @__bsan_misaligned$PRESERVING$(i64 %address, i64 %claim, ptr %site)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.aligned(i64 %address, i64 %claim, ptr %site) {
  %odd = call i1 @bsan.fast.is_misaligned(i64 %address, i64 %claim)
  call void @bsan.fast.misaligned_if(i1 %odd, i64 %address, i64 %claim, ptr %site)
  ret void
}

define linkonce_odr void @bsan.fast.aligned_reference(i64 %address, i64 %claim, ptr %site) {
  %odd = call i1 @bsan.fast.is_misaligned(i64 %address, i64 %claim)
  %null = icmp eq i64 %address, 0
  %wrong = or i1 %odd, %null
  call void @bsan.fast.misaligned_if(i1 %wrong, i64 %address, i64 %claim, ptr %site)
  ret void
}

; %both has the claim above 16 bits of size.
define linkonce_odr void @bsan.fast.tolerated(i64 %address, i64 %both, ptr %site) {
  %claim = lshr i64 %both, 16
  %odd = call i1 @bsan.fast.is_misaligned(i64 %address, i64 %claim)
  br i1 %odd, label %slow, label %done, !prof !1
slow:
  %size = and i64 %both, 65535
  call preserve_mostcc void @__bsan_tolerated$PRESERVING$(i64 %address, i64 %size, i64 %claim, ptr %site)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.read_tolerated(i64 %address, i64 %both, i64 %word, ptr %site) {
  %size = and i64 %both, 65535
  call void @bsan.fast.read(i64 %address, i64 %size, i64 %word, ptr %site)
  call void @bsan.fast.tolerated(i64 %address, i64 %both, ptr %site)
  ret void
}

define linkonce_odr void @bsan.fast.write_tolerated(i64 %address, i64 %both, i64 %word, ptr %site) {
  %size = and i64 %both, 65535
  call void @bsan.fast.write(i64 %address, i64 %size, i64 %word, ptr %site)
  call void @bsan.fast.tolerated(i64 %address, i64 %both, ptr %site)
  ret void
}

define linkonce_odr void @bsan.fast.promise(i1 %holds, i64 %promise, ptr %site) {
  br i1 %holds, label %done, label %report, !prof !0
report:
  call preserve_mostcc void @__bsan_broken$PRESERVING$(i64 %promise, ptr %site)
  br label %done
done:
  ret void
}

define linkonce_odr void @bsan.fast.apart(i64 %to, i64 %from, i64 %size, i1 %may.be.same, ptr %site) {
  %low = call i64 @llvm.umin.i64(i64 %to, i64 %from)
  %high = call i64 @llvm.umax.i64(i64 %to, i64 %from)
  %gap = sub i64 %high, %low
  %near = icmp ult i64 %gap, %size
  br i1 %near, label %look, label %done, !prof !1
look:
  %same = icmp eq i64 %gap, 0
  %allowed = and i1 %same, %may.be.same
  br i1 %allowed, label %done, label %report
report:
  %shared = sub i64 %size, %gap
  call preserve_mostcc void @__bsan_overlap$PRESERVING$(i64 %to, i64 %from, i64 %shared, ptr %site)
  br label %done
done:
  ret void
}

; Whatever may be read is in bounds.
define linkonce_odr void @bsan.fast.distance(i64 %from, i64 %to, i64 %word, ptr %site) {
  %low = call i64 @llvm.umin.i64(i64 %from, i64 %to)
  %high = call i64 @llvm.umax.i64(i64 %from, i64 %to)
  %hit = call i1 @bsan.fast.cached(i64 %low, i64 %high, i64 %word, i64 $READ_START$)
  br i1 %hit, label %done, label %slow, !prof !0
slow:
  call void @__bsan_distance(i64 %from, i64 %to, i64 %word, ptr %site)
  br label %done
done:
  ret void
}

; %heading is what a function of the other language would have, if it had the call's own shape. Its low
; half tells the language.
define linkonce_odr void @bsan.fast.binding(i64 %function, i64 %heading, ptr %shape, ptr %site) {
  %checked = call i1 @bsan.fast.is_checked(i64 %function)
  br i1 %checked, label %look, label %done
look:
  %aligned = and i64 %function, -8
  %second = add i64 %aligned, 8
  %place = inttoptr i64 %second to ptr
  %found = load volatile i64, ptr %place
  %difference = xor i64 %found, %heading
  %language = trunc i64 %difference to i32
  %crosses = icmp eq i32 %language, 0
  %differs = icmp ne i64 %difference, 0
  %doubtful = and i1 %crosses, %differs
  br i1 %doubtful, label %slow, label %done, !prof !1
slow:
  call void @__bsan_binding(i64 %aligned, ptr %shape, ptr %site)
  br label %done
done:
  ret void
}

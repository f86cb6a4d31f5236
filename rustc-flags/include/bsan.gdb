# When bsan stops the program, selects the innermost frame of the user's own code.
# The runtime leaves a mark in rax, that frame's stack pointer in rdi, and in rsi the number of
# library frames that are inlined into it.
define hook-stop
  if $_thread != 0
    if $rax == 0x6273616e73746f70
      set $bsan_frame = $rdi + 0
      set $bsan_inlined = $rsi + 0
      while $rsp != $bsan_frame
        up-silently
      end
      up-silently $bsan_inlined
    end
  end
end

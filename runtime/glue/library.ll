; The C interface of a .so, .a or .o file, over that of ingot/abi.h. See docs/libraries.md.
;
; src/driver/glue.cpp puts the model's prefix for MODEL_, and adds what depends on the model: @weights,
; @workspace, @workspace_bytes, @scratch_bytes, @state, @dimension_count, @message_count, @messages,
; @cpu_suffices, @take_sizes, @give_shapes and, if it has state, @MODEL_reset.

%threads = type { i32, ptr, ptr }  ; count, pool, parallel_for
%context = type { ptr, ptr, ptr, ptr, ptr, ptr }  ; an ingot_context, then threads and scratch
%split = type [6 x i64]  ; an ingot_split
%work = type { ptr, ptr, ptr, ptr, i64, i1 }  ; kernel, arguments, split, scratch, parts, cuts_channels

@one_thread = private constant %threads { i32 1, ptr null, ptr null }
@cpu_passed = internal global i8 0  ; asking the CPU traps, which takes longer than a small model

declare hidden i32 @ingot_main(ptr, ptr, ptr, ptr, ptr)

define internal i64 @granules(i64 %extent, i64 %granule) {
  %last = sub i64 %extent, 1
  %whole = sdiv i64 %last, %granule
  %count = add i64 %whole, 1
  ret i64 %count
}

; Where a part starts, along an axis that is cut into `parts`.
define internal i64 @edge(i64 %extent, i64 %granule, i64 %part, i64 %parts) {
  %count = call i64 @granules(i64 %extent, i64 %granule)
  %scaled = mul i64 %count, %part
  %before = sdiv i64 %scaled, %parts
  %place = mul i64 %before, %granule
  %edge = call i64 @llvm.smin.i64(i64 %place, i64 %extent)
  ret i64 %edge
}

define internal void @run_part(ptr %work, i32 %narrow_part) {
  %fields = load %work, ptr %work
  %kernel = extractvalue %work %fields, 0
  %arguments = extractvalue %work %fields, 1
  %split = extractvalue %work %fields, 2
  %all_scratch = extractvalue %work %fields, 3
  %parts = extractvalue %work %fields, 4
  %cuts_channels = extractvalue %work %fields, 5
  %sizes = load %split, ptr %split
  %rows = extractvalue %split %sizes, 0
  %row_granule = extractvalue %split %sizes, 1
  %channels = extractvalue %split %sizes, 2
  %channel_granule = extractvalue %split %sizes, 3

  %part = sext i32 %narrow_part to i64
  %next = add i64 %part, 1
  %scratch_bytes = load i64, ptr @scratch_bytes
  %offset = mul i64 %part, %scratch_bytes
  %scratch = getelementptr i8, ptr %all_scratch, i64 %offset
  br i1 %cuts_channels, label %some_channels, label %some_rows
some_channels:
  %channel_begin = call i64 @edge(i64 %channels, i64 %channel_granule, i64 %part, i64 %parts)
  %channel_end = call i64 @edge(i64 %channels, i64 %channel_granule, i64 %next, i64 %parts)
  call void %kernel(ptr %arguments, ptr %scratch, i64 0, i64 %rows, i64 %channel_begin, i64 %channel_end)
  ret void
some_rows:
  %row_begin = call i64 @edge(i64 %rows, i64 %row_granule, i64 %part, i64 %parts)
  %row_end = call i64 @edge(i64 %rows, i64 %row_granule, i64 %next, i64 %parts)
  call void %kernel(ptr %arguments, ptr %scratch, i64 %row_begin, i64 %row_end, i64 0, i64 %channels)
  ret void
}

; Cuts the axis that the step prefers, unless it is too short for the threads and the other is longer.
define internal void @run_step(ptr %context, i64 %step, ptr %kernel, ptr %arguments, ptr %split) {
  %work = alloca %work
  %fields = load %context, ptr %context
  %threads = extractvalue %context %fields, 4
  %scratch = extractvalue %context %fields, 5
  %sizes = load %split, ptr %split
  %rows = extractvalue %split %sizes, 0
  %row_granule = extractvalue %split %sizes, 1
  %channels = extractvalue %split %sizes, 2
  %channel_granule = extractvalue %split %sizes, 3
  %by_channels = extractvalue %split %sizes, 4
  %max_threads = extractvalue %split %sizes, 5
  %least = call i64 @llvm.smin.i64(i64 %rows, i64 %channels)
  %empty = icmp sle i64 %least, 0
  br i1 %empty, label %done, label %cut
cut:
  %given = load %threads, ptr %threads
  %narrow_count = extractvalue %threads %given, 0
  %count = sext i32 %narrow_count to i64
  %useful = call i64 @llvm.smin.i64(i64 %count, i64 %max_threads)
  %all_rows = call i64 @granules(i64 %rows, i64 %row_granule)
  %all_channels = call i64 @granules(i64 %channels, i64 %channel_granule)
  %row_parts = call i64 @llvm.smin.i64(i64 %all_rows, i64 %useful)
  %channel_parts = call i64 @llvm.smin.i64(i64 %all_channels, i64 %useful)
  %parts = call i64 @llvm.smax.i64(i64 %row_parts, i64 %channel_parts)
  %shared = icmp sgt i64 %parts, 1
  br i1 %shared, label %share, label %alone
alone:
  call void %kernel(ptr %arguments, ptr %scratch, i64 0, i64 %rows, i64 0, i64 %channels)
  br label %done
share:
  %prefers_channels = icmp ne i64 %by_channels, 0
  %channels_suffice = icmp eq i64 %channel_parts, %parts
  %rows_fall_short = icmp ne i64 %row_parts, %parts
  %cuts_channels = select i1 %prefers_channels, i1 %channels_suffice, i1 %rows_fall_short
  %with_kernel = insertvalue %work poison, ptr %kernel, 0
  %with_arguments = insertvalue %work %with_kernel, ptr %arguments, 1
  %with_split = insertvalue %work %with_arguments, ptr %split, 2
  %with_scratch = insertvalue %work %with_split, ptr %scratch, 3
  %with_parts = insertvalue %work %with_scratch, i64 %parts, 4
  %filled = insertvalue %work %with_parts, i1 %cuts_channels, 5
  store %work %filled, ptr %work
  %pool = extractvalue %threads %given, 1
  %parallel_for = extractvalue %threads %given, 2
  %narrow_parts = trunc i64 %parts to i32
  call void %parallel_for(ptr %pool, i32 %narrow_parts, ptr @run_part, ptr %work)
  br label %done
done:
  ret void
}

define internal i1 @cpu_is_usable() {
  %known = load atomic i8, ptr @cpu_passed monotonic, align 1
  %unknown = icmp eq i8 %known, 0
  br i1 %unknown, label %ask, label %passed
ask:
  %suffices = call i1 @cpu_suffices()
  %answer = zext i1 %suffices to i8
  store atomic i8 %answer, ptr @cpu_passed monotonic, align 1
  ret i1 %suffices
passed:
  ret i1 true
}

define internal i32 @run(ptr %inputs, ptr %outputs, ptr %memory, ptr %given_threads, ptr %state) {
  %context = alloca %context
  %dimension_count = load i64, ptr @dimension_count
  %dimensions = alloca i64, i64 %dimension_count
  %usable = call i1 @cpu_is_usable()
  br i1 %usable, label %check_sizes, label %lesser_cpu
lesser_cpu:
  ret i32 -1
check_sizes:
  %in_range = call i1 @take_sizes(ptr %inputs, ptr %dimensions)
  br i1 %in_range, label %infer, label %out_of_range
out_of_range:
  ret i32 -2
infer:
  ; The header's size leaves room for this, so that malloc's memory will do.
  %beyond = getelementptr i8, ptr %memory, i64 63
  %workspace = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -64)
  %workspace_bytes = load i64, ptr @workspace_bytes
  %scratch = getelementptr i8, ptr %workspace, i64 %workspace_bytes
  %has_none = icmp eq ptr %given_threads, null
  %threads = select i1 %has_none, ptr @one_thread, ptr %given_threads
  %with_step = insertvalue %context zeroinitializer, ptr @run_step, 0
  %with_dimensions = insertvalue %context %with_step, ptr %dimensions, 2
  %with_state = insertvalue %context %with_dimensions, ptr %state, 3
  %with_threads = insertvalue %context %with_state, ptr %threads, 4
  %filled = insertvalue %context %with_threads, ptr %scratch, 5
  store %context %filled, ptr %context
  %status = call i32 @ingot_main(ptr %inputs, ptr %outputs, ptr @weights, ptr %workspace, ptr %context)
  call void @give_shapes(ptr %dimensions, ptr %outputs)
  ret i32 %status
}

; None of these calls another, whose place a library with the same module name could take. The header of a
; model without state leaves that parameter out, and nothing reads through it.
define i32 @MODEL_run_with_threads(ptr %inputs, ptr %outputs, ptr %memory, ptr %threads, ptr %state) {
  %status = call i32 @run(ptr %inputs, ptr %outputs, ptr %memory, ptr %threads, ptr %state)
  ret i32 %status
}

define i32 @MODEL_run_with_workspace(ptr %inputs, ptr %outputs, ptr %memory, ptr %state) {
  %status = call i32 @run(ptr %inputs, ptr %outputs, ptr %memory, ptr null, ptr %state)
  ret i32 %status
}

define i32 @MODEL_run(ptr %inputs, ptr %outputs) {
  %status = call i32 @run(ptr %inputs, ptr %outputs, ptr @workspace, ptr null, ptr @state)
  ret i32 %status
}

; The messages start with that of status -2, and the last is for any status that has none.
define ptr @MODEL_error(i32 %status) {
  %count = load i32, ptr @message_count
  %last = sub i32 %count, 1
  %wanted = add i32 %status, 2
  %index = call i32 @llvm.umin.i32(i32 %wanted, i32 %last)
  %place = getelementptr ptr, ptr @messages, i32 %index
  %message = load ptr, ptr %place
  ret ptr %message
}

; The program that `ingot run --device qemu` runs an AArch64 package in. It needs no C library.
;
; The file "memory" holds the code, the weights and the inputs, with room for everything else, and starts with
; a %job. The loader maps it, so results are left in it. Only the outputs of a vm package, which have no size
; until the end, go to the file "slots".

; As Job in src/driver/run_emulated.cpp. Offsets in the file follow it, which the loader makes into pointers:
; %pointers, then one for each input and each output.
%job = type { i64, i64, i64, i64, i64 }  ; status, pointer_count, samples, number, saved_slots
%pointers = type { ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr }
; entry, weights, workspace, scratch, dimensions, slots, nanoseconds, inputs, outputs, state, state_mark
%slot = type { ptr, i64 }  ; data, capacity
%context = type { ptr, ptr, ptr, ptr, ptr, ptr }  ; an ingot_context, then scratch and slots

@memory_name = private constant [7 x i8] c"memory\00"
@slots_name = private constant [6 x i8] c"slots\00"

define internal i64 @system(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  %result = call i64 asm sideeffect "svc #0", "={x0},{x8},{x0},{x1},{x2},{x3},{x4},{x5},~{memory}"(
      i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 0)
  ret i64 %result
}

define internal void @exit(i64 %status) {
  call i64 @system(i64 94, i64 %status, i64 0, i64 0, i64 0, i64 0)  ; exit_group
  unreachable
}

; Ends the program, with errno as its status, if the call fails.
define internal i64 @require(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e) {
  %result = call i64 @system(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e)
  %failed = icmp slt i64 %result, 0
  br i1 %failed, label %fail, label %done
fail:
  %errno = sub i64 0, %result
  call void @exit(i64 %errno)
  unreachable
done:
  ret i64 %result
}

define internal i64 @open(ptr %name) {
  %address = ptrtoint ptr %name to i64
  %file = call i64 @require(i64 56, i64 -100, i64 %address, i64 66, i64 384, i64 0)  ; openat, O_RDWR | O_CREAT
  ret i64 %file
}

define internal i64 @nanoseconds() {
  %time = alloca [2 x i64]
  %address = ptrtoint ptr %time to i64
  call i64 @require(i64 113, i64 1, i64 %address, i64 0, i64 0, i64 0)  ; clock_gettime, CLOCK_MONOTONIC
  %both = load [2 x i64], ptr %time
  %seconds = extractvalue [2 x i64] %both, 0
  %fraction = extractvalue [2 x i64] %both, 1
  %whole = mul i64 %seconds, 1000000000
  %total = add i64 %whole, %fraction
  ret i64 %total
}

define internal void @run_step(ptr %context, i64 %step, ptr %kernel, ptr %arguments, ptr %split) {
  %sizes = load [4 x i64], ptr %split
  %rows = extractvalue [4 x i64] %sizes, 0
  %channels = extractvalue [4 x i64] %sizes, 2
  %least = call i64 @llvm.smin.i64(i64 %rows, i64 %channels)
  %empty = icmp sle i64 %least, 0
  br i1 %empty, label %done, label %compute
compute:
  %fields = load %context, ptr %context
  %scratch = extractvalue %context %fields, 4
  call void %kernel(ptr %arguments, ptr %scratch, i64 0, i64 %rows, i64 0, i64 %channels)
  br label %done
done:
  ret void
}

define internal ptr @reserve(ptr %context, i64 %index, i64 %bytes) {
  %fields = load %context, ptr %context
  %slots = extractvalue %context %fields, 5
  %data_field = getelementptr %slot, ptr %slots, i64 %index, i32 0
  %capacity_field = getelementptr %slot, ptr %slots, i64 %index, i32 1
  %data = load i64, ptr %data_field
  %capacity = load i64, ptr %capacity_field
  %fits = icmp ult i64 %bytes, %capacity
  br i1 %fits, label %done, label %grow
grow:
  %last = or i64 %bytes, 65535
  %wanted = add i64 %last, 1
  %is_new = icmp eq i64 %capacity, 0
  br i1 %is_new, label %map, label %remap
map:
  %mapped = call i64 @system(i64 222, i64 0, i64 %wanted, i64 3, i64 34, i64 -1)  ; mmap, private and anonymous
  br label %check
remap:
  %moved = call i64 @system(i64 216, i64 %data, i64 %capacity, i64 %wanted, i64 1, i64 0)  ; mremap, may move
  br label %check
check:
  %grown = phi i64 [ %mapped, %map ], [ %moved, %remap ]
  %failed = icmp slt i64 %grown, 0
  br i1 %failed, label %fail, label %keep
fail:
  ret ptr null
keep:
  store i64 %grown, ptr %data_field
  store i64 %wanted, ptr %capacity_field
  br label %done
done:
  %block = load ptr, ptr %data_field
  ret ptr %block
}

define internal void @save_slots(ptr %slots, i64 %count) {
start:
  %file = call i64 @open(ptr @slots_name)
  br label %test
test:
  %index = phi i64 [ 0, %start ], [ %next, %write ]
  %more = icmp slt i64 %index, %count
  br i1 %more, label %begin, label %done
begin:
  %place = getelementptr %slot, ptr %slots, i64 %index
  %both = load [2 x i64], ptr %place
  %data = extractvalue [2 x i64] %both, 0
  %capacity = extractvalue [2 x i64] %both, 1
  %next = add i64 %index, 1
  br label %write
write:
  %written = phi i64 [ 0, %begin ], [ %total, %write ]
  %from = add i64 %data, %written
  %left = sub i64 %capacity, %written
  %now = call i64 @require(i64 64, i64 %file, i64 %from, i64 %left, i64 0, i64 0)  ; write
  %total = add i64 %written, %now
  %short = icmp slt i64 %total, %capacity
  br i1 %short, label %write, label %test
done:
  ret void
}

; Maps the file, and turns its offsets into pointers.
define internal ptr @map_job() {
start:
  %file = call i64 @open(ptr @memory_name)
  %bytes = call i64 @require(i64 62, i64 %file, i64 0, i64 2, i64 0, i64 0)  ; lseek, SEEK_END
  %base = call i64 @require(i64 222, i64 0, i64 %bytes, i64 7, i64 1, i64 %file)  ; mmap, shared and executable
  %job = inttoptr i64 %base to ptr
  %fields = load %job, ptr %job
  %count = extractvalue %job %fields, 1
  %offsets = getelementptr %job, ptr %job, i64 1
  br label %relocate
relocate:
  %index = phi i64 [ 0, %start ], [ %next, %relocate ]
  %place = getelementptr i64, ptr %offsets, i64 %index
  %offset = load i64, ptr %place
  %address = add i64 %base, %offset
  store i64 %address, ptr %place
  %next = add i64 %index, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %relocate, label %done
done:
  ret ptr %job
}

; Makes `count` inferences, at least one. Their time goes to nanoseconds[sample].
define internal i32 @time_sample(%pointers %all, i64 %sample, i64 %count) {
start:
  %entry = extractvalue %pointers %all, 0
  %weights = extractvalue %pointers %all, 1
  %workspace = extractvalue %pointers %all, 2
  %scratch = extractvalue %pointers %all, 3
  %dimensions = extractvalue %pointers %all, 4
  %slots = extractvalue %pointers %all, 5
  %times = extractvalue %pointers %all, 6
  %inputs = extractvalue %pointers %all, 7
  %outputs = extractvalue %pointers %all, 8
  %state = extractvalue %pointers %all, 9
  %state_mark = extractvalue %pointers %all, 10
  %context = alloca %context
  %with_dimensions = insertvalue %context { ptr @run_step, ptr @reserve, ptr null, ptr null, ptr null, ptr null }, ptr %dimensions, 2
  %with_state = insertvalue %context %with_dimensions, ptr %state, 3
  %with_scratch = insertvalue %context %with_state, ptr %scratch, 4
  %filled = insertvalue %context %with_scratch, ptr %slots, 5
  store %context %filled, ptr %context
  %before = call i64 @nanoseconds()
  br label %infer
infer:
  %left = phi i64 [ %count, %start ], [ %next, %infer ]
  store i8 0, ptr %state_mark  ; the outputs that are left must be those of a first inference
  %status = call i32 %entry(ptr %inputs, ptr %outputs, ptr %weights, ptr %workspace, ptr %context)
  %next = sub i64 %left, 1
  %more = icmp sgt i64 %next, 0
  br i1 %more, label %infer, label %done
done:
  %after = call i64 @nanoseconds()
  %elapsed = sub i64 %after, %before
  %time = getelementptr i64, ptr %times, i64 %sample
  store i64 %elapsed, ptr %time
  ret i32 %status
}

define void @_start() {
start:
  %job = call ptr @map_job()
  %fields = load %job, ptr %job
  %samples = extractvalue %job %fields, 2
  %number = extractvalue %job %fields, 3
  %saved_slots = extractvalue %job %fields, 4
  %after_job = getelementptr %job, ptr %job, i64 1
  %all = load %pointers, ptr %after_job
  %status = call i32 @time_sample(%pointers %all, i64 0, i64 1)
  %wide_status = sext i32 %status to i64
  store i64 %wide_status, ptr %job
  %succeeded = icmp eq i32 %status, 0
  br i1 %succeeded, label %test, label %done
test:
  %sample = phi i64 [ 1, %start ], [ %next, %measure ]
  %more = icmp sle i64 %sample, %samples
  br i1 %more, label %measure, label %save
measure:
  call i32 @time_sample(%pointers %all, i64 %sample, i64 %number)
  %next = add i64 %sample, 1
  br label %test
save:
  %slots = extractvalue %pointers %all, 5
  call void @save_slots(ptr %slots, i64 %saved_slots)
  br label %done
done:
  call void @exit(i64 0)
  unreachable
}

// Calls a program's load or store callback for each element of a transform. `./build` makes callbacks.co from it; it
// needs no header and no device library. `../src/callbacks.rs` fills in the arguments.

#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 64)))

using Size = unsigned long;

// A block takes 64 elements of a row, and the grid's second axis counts the rows.
struct Arguments {
  void *callback;
  void *caller_info;
  // The program's buffer, which only its callback touches.
  void *data;
  // The same elements with no gaps, which the transform reads or has written.
  void *packed;
  Size has_shared_memory;
  // Of the batch and three axes, the innermost last. The strides are those of `data`, in elements.
  Size lens[4];
  Size strides[4];
};

extern __attribute__((shared, aligned(16))) char shared_memory[];

template <class Visit> DEVICE void for_own_element(const Arguments &arguments, Visit visit) {
  Size column = Size(__builtin_amdgcn_workgroup_id_x()) * 64 + __builtin_amdgcn_workitem_id_x();
  if (column >= arguments.lens[3]) return;
  Size row = __builtin_amdgcn_workgroup_id_y();
  Size offset = column * arguments.strides[3];
  Size rest = row;
  for (int axis = 2; axis > 0; axis--) {
    offset += rest % arguments.lens[axis] * arguments.strides[axis];
    rest /= arguments.lens[axis];
  }
  offset += rest * arguments.strides[0];
  visit(row * arguments.lens[3] + column, offset, arguments.has_shared_memory ? (void *)shared_memory : nullptr);
}

template <class T> DEVICE void load(const Arguments &arguments) {
  auto callback = (T(*)(void *, Size, void *, void *))arguments.callback;
  for_own_element(arguments, [&](Size index, Size offset, void *shared) {
    ((T *)arguments.packed)[index] = callback(arguments.data, offset, arguments.caller_info, shared);
  });
}

template <class T> DEVICE void store(const Arguments &arguments) {
  auto callback = (void (*)(void *, Size, T, void *, void *))arguments.callback;
  for_own_element(arguments, [&](Size index, Size offset, void *shared) {
    callback(arguments.data, offset, ((T *)arguments.packed)[index], arguments.caller_info, shared);
  });
}

// By the bytes of an element. A complex float goes in the same registers as a double.
struct Pair {
  double real, imaginary;
};

KERNEL void hipfft_load_4(Arguments arguments) { load<float>(arguments); }
KERNEL void hipfft_load_8(Arguments arguments) { load<double>(arguments); }
KERNEL void hipfft_load_16(Arguments arguments) { load<Pair>(arguments); }
KERNEL void hipfft_store_4(Arguments arguments) { store<float>(arguments); }
KERNEL void hipfft_store_8(Arguments arguments) { store<double>(arguments); }
KERNEL void hipfft_store_16(Arguments arguments) { store<Pair>(arguments); }

func @IsFinite_GPU_DT_HALF_DT_BOOL(%arg0: tensor<*xf16>) -> tensor<*xi1>
    attributes {tf_entry, llvm.emit_c_interface} {
  %0 = "tf.IsFinite"(%arg0) : (tensor<*xf16>) -> tensor<*xi1>
  return %0 : tensor<*xi1>
}

"""The options of the ONNX Runtime backend.

Source: src/onnxruntime.cc of triton-inference-server/onnxruntime_backend, r26.06.
"""

from tritonlint.triton.parameters import BOOLEAN, INTEGER, TEXT, ValueKind, one_of

BF16_SINCE = "26.03"  # src/onnxruntime_utils.cc on each branch
HIGHEST_ML_OPSET = {"23.05": 3, "24.03": 4, "24.05": 5}  # from each release on

PARAMETERS = {
    "execution_mode": ValueKind(
        "0 (sequential) or 1 (parallel)", r"\s*\+?0*[01](?!\d).*", {"sequential": "0", "parallel": "1"}
    ),
    "intra_op_thread_count": INTEGER,
    "inter_op_thread_count": INTEGER,
    "session.use_device_allocator_for_initializers": TEXT,
    "enable_mem_arena": BOOLEAN,
    "enable_mem_pattern": BOOLEAN,
    "memory.enable_memory_arena_shrinkage": ValueKind(
        "a list of devices, such as cpu:0;gpu:0", r"((cpu|gpu)(:\d+)?(;|$))*"
    ),
}
# Read only for instances on a GPU.
GPU_PARAMETERS = {
    "cudnn_conv_algo_search": ValueKind(
        "0 (exhaustive), 1 (heuristic) or 2 (default)",
        r"\s*\+?0*[012](?!\d).*",
        {"exhaustive": "0", "heuristic": "1", "default": "2"},
    ),
    "gpu_mem_limit": INTEGER,
    "arena_extend_strategy": ValueKind(
        "0 (next power of two) or 1 (as requested)",
        r"\s*\+?0*[01](?!\d).*",
        {"knextpoweroftwo": "0", "ksameasrequested": "1"},
    ),
    "do_copy_in_default_stream": BOOLEAN,
}

ACCELERATORS = {"cpu_execution_accelerator": ("openvino",), "gpu_execution_accelerator": ("tensorrt", "cuda")}
TENSORRT_OPTIONS = {
    "precision_mode": one_of("FP32", "FP16", "BF16", "INT8"),
    **dict.fromkeys(
        """max_workspace_size_bytes trt_max_partition_iterations trt_min_subgraph_size trt_dla_core
        trt_builder_optimization_level trt_auxiliary_streams trt_ep_context_embed_mode""".split(),
        INTEGER,
    ),
    **dict.fromkeys(
        """int8_use_native_calibration_table trt_dla_enable trt_engine_cache_enable trt_dump_subgraphs
        trt_force_sequential_engine_build trt_context_memory_sharing_enable trt_layer_norm_fp32_fallback
        trt_timing_cache_enable trt_force_timing_cache trt_detailed_build_log trt_build_heuristics_enable
        trt_sparsity_enable trt_cuda_graph_enable trt_dump_ep_context_model""".split(),
        BOOLEAN,
    ),
    **dict.fromkeys(
        """int8_calibration_table_name trt_engine_cache_path trt_engine_cache_prefix trt_timing_cache_path
        trt_tactic_sources trt_extra_plugin_lib_paths trt_profile_min_shapes trt_profile_max_shapes
        trt_profile_opt_shapes trt_ep_context_file_path""".split(),
        TEXT,
    ),
}

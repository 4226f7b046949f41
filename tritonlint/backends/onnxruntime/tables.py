"""The options of the ONNX Runtime backend.

Source: src/onnxruntime.cc of triton-inference-server/onnxruntime_backend, r26.06.
"""

from tritonlint.triton.parameters import BOOLEAN, INTEGER, TEXT, ValueKind, one_of

BF16_SINCE = "26.03"  # src/onnxruntime_utils.cc on each branch
HIGHEST_ML_OPSET = {"23.05": 3, "24.03": 4, "24.05": 5}  # from each release on
# From loading linked weights in ONNX Runtime 1.23.2, 1.24.1, 1.24.2, 1.24.4 and 1.32.0.
CONFINES_WEIGHTS_SINCE = "26.02"
FOLLOWS_GRAPH_LINK_SINCE = "26.03"  # the weights may also lie beside the file that the graph links to

PARAMETERS = {
    "execution_mode": ValueKind(
        "0 (sequential) or 1 (parallel)", r"\s*\+?0*[01](?!\d).*", {"sequential": "0", "parallel": "1"}
    ),
    "intra_op_thread_count": INTEGER,
    "inter_op_thread_count": INTEGER,
}
PARAMETERS_SINCE = {
    "22.04": {
        "enable_mem_arena": BOOLEAN,
        "enable_mem_pattern": BOOLEAN,
        "memory.enable_memory_arena_shrinkage": ValueKind(
            "a list of devices, such as cpu:0;gpu:0", r"((cpu|gpu)(:\d+)?(;|$))*"
        ),
    },
    "25.02": {"session.use_device_allocator_for_initializers": TEXT},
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
ACCELERATOR_SINCE = {"cuda": "24.06"}
CUDA_OPTIONS = dict.fromkeys(("do_copy_in_default_stream", "use_ep_level_unified_stream"), BOOLEAN)  # others pass on
# Under the release that brought each.
TENSORRT_OPTIONS = {
    "22.01": {
        "precision_mode": one_of("FP32", "FP16", "INT8"),
        "max_workspace_size_bytes": INTEGER,
        **dict.fromkeys(("int8_use_native_calibration_table", "trt_engine_cache_enable"), BOOLEAN),
        **dict.fromkeys(("int8_calibration_table_name", "trt_engine_cache_path"), TEXT),
    },
    "24.04": {
        **dict.fromkeys(
            """trt_max_partition_iterations trt_min_subgraph_size trt_dla_core trt_builder_optimization_level
            trt_auxiliary_streams trt_ep_context_embed_mode""".split(),
            INTEGER,
        ),
        **dict.fromkeys(
            """trt_dla_enable trt_dump_subgraphs trt_force_sequential_engine_build trt_context_memory_sharing_enable
            trt_layer_norm_fp32_fallback trt_timing_cache_enable trt_force_timing_cache trt_detailed_build_log
            trt_build_heuristics_enable trt_sparsity_enable trt_cuda_graph_enable trt_dump_ep_context_model""".split(),
            BOOLEAN,
        ),
        **dict.fromkeys(
            """trt_engine_cache_prefix trt_timing_cache_path trt_tactic_sources trt_extra_plugin_lib_paths
            trt_profile_min_shapes trt_profile_max_shapes trt_profile_opt_shapes trt_ep_context_file_path""".split(),
            TEXT,
        ),
    },
    "26.02": {"precision_mode": one_of("FP32", "FP16", "BF16", "INT8")},
}

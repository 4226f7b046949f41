"""What the families of transformers call things, and how they are built. Source: transformers 5.27."""

VOCABULARY_KEYS = ("vocab_size",)
HIDDEN_SIZE_KEYS = ("hidden_size", "d_model", "n_embd", "n_embed", "dim", "emb_dim")
LAYER_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
HEAD_KEYS = ("num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads", "encoder_attention_heads")
KV_HEAD_KEYS = ("num_key_value_heads", "multi_query_group_num")
POSITION_KEYS = ("max_position_embeddings", "n_positions")
ROTARY_KEYS = ("rope_theta", "rope_parameters", "rope_scaling", "rotary_dim", "rotary_pct", "rotary_emb_base")
TEXT_SECTIONS = ("text_config", "llm_config", "language_config")

# These number positions from the padding id plus one, so that many rows of the table are never used.
POSITIONS_AFTER_PADDING = frozenset(
    "camembert data2vec-text longformer mpnet roberta roberta-prelayernorm xlm-roberta xlm-roberta-xl".split()
)
LEARNED_POSITIONS = POSITIONS_AFTER_PADDING | frozenset(
    "albert bart bert big_bird clip_text_model convbert distilbert electra ernie gpt2 gpt_bigcode gpt_neo mbart "
    "megatron-bert mobilebert openai-gpt rembert squeezebert".split()
)
ROTARY_POSITIONS = frozenset(
    "cohere gemma gemma2 gemma3_text gpt_neox granite llama mistral mixtral modernbert olmo olmo2 phi phi3 qwen2 "
    "qwen2_moe qwen3 qwen3_moe stablelm starcoder2".split()
)

# Here the token table has exactly vocab_size rows, and each layer has numbered weights of its own.
PLAIN_WEIGHTS = (
    LEARNED_POSITIONS
    | ROTARY_POSITIONS
    | frozenset("beit bloom codegen deberta deberta-v2 deit dinov2 falcon gptj mt5 opt t5 vit".split())
)
# Here a token's embedding may be narrower than the hidden state.
PROJECTED_EMBEDDINGS = frozenset("albert convbert deberta deberta-v2 electra mobilebert opt rembert".split())

# These refuse an image of any size but image_size, unless they are called with interpolate_pos_encoding.
FIXED_IMAGE_SIZE = frozenset("clip_vision_model vit vit_mae vit_msn".split())

"""Convert SmolLM2 from safetensors to an 8-bit GGUF file: smollm2_to_gguf.py FOLDER OUTPUT.

llama.cpp's own converter needs PyTorch, a download several times the size of this model.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

Quant = gguf.GGMLQuantizationType


def add_shape(out: gguf.GGUFWriter, folder: Path) -> tuple[int, int, int]:
    """Write the model's dimensions; return its numbers of layers, query heads and key heads."""
    config = json.loads((folder / "config.json").read_bytes())
    layers, heads, key_heads = config["num_hidden_layers"], config["num_attention_heads"], config["num_key_value_heads"]
    out.add_block_count(layers)
    out.add_head_count(heads)
    out.add_head_count_kv(key_heads)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    return layers, heads, key_heads


def add_tokenizer(out: gguf.GGUFWriter, folder: Path) -> None:
    """Write the vocabulary, its merges and its special tokens."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows: Transformers rotates its two halves, llama.cpp adjacent pairs."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def convert(folder: Path, output: Path) -> None:
    """Write the model in folder to output."""
    out = gguf.GGUFWriter(output, "llama")
    layers, heads, key_heads = add_shape(out, folder)
    add_tokenizer(out, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        if tensor["dtype"] != "BF16":
            sys.exit(f"{name} is {tensor['dtype']}; only BF16 weights are supported")
        weights = gguf.dequantize(np.frombuffer(tensor["data"], np.uint8), Quant.BF16).reshape(tensor["shape"])
        if name.endswith("q_proj.weight"):
            weights = interleave(weights, heads)
        elif name.endswith("k_proj.weight"):
            weights = interleave(weights, key_heads)
        quant = Quant.Q8_0 if weights.ndim == 2 else Quant.F32
        out.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, quant), raw_dtype=quant)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))

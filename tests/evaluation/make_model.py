"""Download SmolLM2-135M-Instruct and save it as the GGUF file that llama.cpp serves in tests.

    python tests/evaluation/make_model.py smollm2.gguf
    export TEST_MODEL=$PWD/smollm2.gguf

It needs gguf, huggingface-hub, ml-dtypes and safetensors. llama.cpp's own converter needs torch.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (it teaches numpy the checkpoint's bfloat16)
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
SETTINGS = {
    "max_position_embeddings": gguf.GGUFWriter.add_context_length,
    "hidden_size": gguf.GGUFWriter.add_embedding_length,
    "intermediate_size": gguf.GGUFWriter.add_feed_forward_length,
    "num_hidden_layers": gguf.GGUFWriter.add_block_count,
    "num_attention_heads": gguf.GGUFWriter.add_head_count,
    "num_key_value_heads": gguf.GGUFWriter.add_head_count_kv,
    "rms_norm_eps": gguf.GGUFWriter.add_layer_norm_rms_eps,
    "rope_theta": gguf.GGUFWriter.add_rope_freq_base,
}


def add_vocabulary(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer, folder, config):
    rename = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    width = config["hidden_size"] // config["num_attention_heads"]
    # Rotary embedding turns row i with row i + width/2 in the checkpoint, and with row i + 1 here.
    within_head = [row for i in range(width // 2) for row in (i, i + width // 2)]
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.astype("float32")
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights[
                [h + row for h in range(0, len(weights), width) for row in within_head]
            ]
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        name = rename.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)


def main(destination):
    folder = Path(snapshot_download(REPOSITORY, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(destination, "llama")
    for key, add in SETTINGS.items():
        add(writer, config[key])
    add_vocabulary(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])

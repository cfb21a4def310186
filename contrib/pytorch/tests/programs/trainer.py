"""Fine-tunes distilgpt2 with Hugging Face's Trainer, and prints each step's loss."""

import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments, set_seed

NAME, LENGTH = "distilbert/distilgpt2", 32

set_seed(0)
text = Path("/usr/share/common-licenses/GPL-3").read_text()[:8000]
tokens = torch.tensor(AutoTokenizer.from_pretrained(NAME)(" ".join(text.split()))["input_ids"])
rows = [{"input_ids": row, "labels": row} for row in tokens.unfold(0, LENGTH, LENGTH)]
arguments = TrainingArguments(
    tempfile.mkdtemp(),
    max_steps=6,
    per_device_train_batch_size=2,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
    use_cpu=True,
)
trainer = Trainer(AutoModelForCausalLM.from_pretrained(NAME), arguments, train_dataset=rows)
trainer.train()
if trainer.is_world_process_zero():
    print("LOSSES", [entry["loss"] for entry in trainer.state.log_history if "loss" in entry])

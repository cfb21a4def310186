"""Trains the example's model in a loop of its own, under accelerate."""

import torch
import train
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
torch.manual_seed(0)
model = train.Transformer(32, 2)
rows = torch.utils.data.DataLoader(train.batch(torch.arange(4096) ** 2 % 251, 0, 48), 4)
model, optimizer, rows = accelerator.prepare(model, torch.optim.AdamW(model.parameters()), rows)
losses = []
for batch in rows:
    optimizer.zero_grad()
    loss = model(batch)
    accelerator.backward(loss)
    optimizer.step()
    losses.append(accelerator.gather(loss.detach()).mean().item())
accelerator.print("LOSSES", losses)
accelerator.end_training()

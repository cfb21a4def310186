"""Trains the example's model with Lightning, on two nodes."""

import lightning
import torch
import train


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.plain, self.losses = train.Transformer(32, 2), []

    def training_step(self, batch):
        loss = self.plain(batch)
        self.losses.append(self.all_gather(loss.detach()).mean().item())
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


lightning.seed_everything(0)
model = Model()
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", num_nodes=2, max_epochs=1, **quiet)
trainer.fit(
    model, torch.utils.data.DataLoader(train.batch(torch.arange(4096) ** 2 % 251, 0, 48), 4)
)
trainer.print("LOSSES", model.losses)

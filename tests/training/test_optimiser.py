import copy

import torch

from streamgaze.training.optimiser import AdamW


def test_it_gives_the_weights_that_torchs_class_gives():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)])
    ours[0].bias.requires_grad_(False)
    theirs = copy.deepcopy(ours)
    mine = AdamW(ours.parameters(), 0.01, 0.1)
    other = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1, fused=True)
    for step, inputs in enumerate(torch.randn(6, 5, 3)):
        mine.descend(ours[step % 2](inputs).square().sum())
        other.zero_grad()
        theirs[step % 2](inputs).square().sum().backward()
        other.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))

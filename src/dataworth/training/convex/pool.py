"""One pool, prepared once for all its linear fits."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from dataworth.arrays import Array
from dataworth.data.dataset import Rows
from dataworth.games import Subsets
from dataworth.training.convex.basis import SAMPLE, span_of, weighted_axes
from dataworth.training.convex.conjugate import conjugate_gradients
from dataworth.training.convex.costs import GRAM_ROWS
from dataworth.training.convex.forms import Kernel, Primal, centred
from dataworth.training.convex.losses import Binary, Loss, Multinomial, Squared

# Features beyond this size spread the Hessian's eigenvalues too far for float32.
STIFF = 100.0
MILD = 10.0
EXPLICIT = 6  # axes that the kernel form preconditions
CLASS_BASES = 2e9  # the most K r^3 that a basis for each class may cost


class Pool:
    """Holds the pool in its basis, and writes chunks of subsets as forms to solve.

    Every fit starts from the solution for an average subset (all rows at half weight, or at full
    weight for a subset that is nearly all), and that solution's Hessian is the preconditioner.
    """

    def __init__(self, rows: Rows, classes: int, weight: float, device: torch.device) -> None:
        self.n, self.classes, self.weight, self.device = len(rows), classes, weight, device
        self.loss: Loss = Squared() if not classes else Binary() if classes == 2 else Multinomial()
        free = self.loss.free_intercept
        raw = torch.tensor(rows.X.reshape(self.n, -1), device=device)
        blocks = raw.split(SAMPLE)
        mean = torch.stack([block.double().sum(0) for block in blocks]).sum(0) / self.n
        extent = torch.stack([raw.amax(0), raw.amin(0)]) - mean * free
        self.reach = max(1.0, float(extent.abs().max()) * weight**0.5)
        self.stiff = self.reach > STIFF
        self.dtype = torch.float64 if self.stiff else torch.float32
        # Ridge commutes with a shift and a scaling of its targets, so tolerances can be absolute.
        self.shift = 0.0 if classes else float(rows.y.mean())
        self.unit = 1.0 if classes else float(rows.y.std()) or 1.0
        y = torch.tensor(rows.y, device=device)
        Y = one_hot(y, classes).T if classes > 2 else ((y - self.shift) / self.unit)[None]
        self.Y = Y.to(self.dtype).contiguous()  # (K, n)
        # Preconditioners assume a curvature of at least 1, so a free intercept is scaled to suit.
        self.basis = span_of(raw, mean if free else None, 3 / weight**0.5, self.stiff, classes == 2)
        self._orient(self._features(raw))
        self.penalty = (
            (torch.arange(self.r, device=device) < self.r - 1).to(self.X) if free else None
        )
        self.anchors = self.X.new_zeros(2, len(Y), self.r)
        self.slack = 1.0
        self._anchor()

    def scored(self, X: Array) -> Tensor:
        """(r, m) other rows, in the pool's basis."""
        return self._features(
            torch.tensor(X.reshape(len(X), -1), device=self.device)
        ).T.contiguous()

    def _features(self, raw: Tensor) -> Tensor:
        """(m, r). Beside large features, float32 products would drown the small axes."""
        return self.basis(raw, torch.float64 if self.reach > MILD else self.dtype).to(self.dtype)

    def _orient(self, X: Tensor, D: Tensor | None = None) -> None:
        """Take the pool in a basis, with its Hessian's diagonal under row curvatures D."""
        self.X = X
        self.r = self.X.shape[1]
        if D is None:
            D = self.X.new_full((self.n,), 0.2 / len(self.Y) if self.classes else 1.0)
        self.diagonal = D @ self.X.square()
        self.spread = self.diagonal[None]
        self.rotation: Tensor | None = None

    def _anchor(self) -> None:
        everyone = Subsets.from_table(np.tile(np.arange(self.n), (2, 1)), self.n)
        form = self.masked(everyone)
        share = self.X.new_tensor([0.5, 1.0])[:, None, None]
        form = replace(form, W=form.W * share, WY=form.WY * share)
        tolerance = self.tolerance(everyone) * 30 / self.outputs_share
        bounded = bool(self.classes)
        self.anchors, _ = conjugate_gradients(form, self.loss, tolerance, 60, bounded)
        M = form.margins(self.anchors[:1])
        P = self.loss.mean(M)
        self.residuals = (self.Y - P[0]).nan_to_num()  # (K, n)
        self.curvature = D = self.loss.variance(P)[0].clamp(min=1e-6)
        if not self.classes:
            return
        # Where margins are wide, few rows lie near the boundary for a small error to matter to.
        self.slack = float((M.abs().median() / 2.5).nan_to_num().clamp(1, 2.5))
        if self.classes == 2:
            axes = weighted_axes(self.X, D)[1][0]
            self.basis = self.basis.turned(axes)
            self.anchors = (self.anchors.double() @ axes).to(self.dtype)
            self._orient(self.X @ axes.to(self.dtype), D[0])
        else:
            self.diagonal = D.mean(0) @ self.X.square()
            self.spread = self.diagonal[None]
            if self.classes * self.r**3 <= CLASS_BASES:
                spread, axes = weighted_axes(self.X, D)
                self.spread, self.rotation = spread.to(self.dtype), axes.to(self.dtype)[None]

    @property
    def outputs_share(self) -> float:
        """A gradient's norm is spread over the classes, so many of them allow a larger one."""
        return min(max(self.classes / 4, 1), 10)

    @cached_property
    def split(self) -> tuple[Tensor, Tensor]:
        """The kernel form's implicit and explicit features. The stiffest axes come last."""
        edge = max(1, self.r - EXPLICIT)
        return self.X[:, :edge].contiguous(), self.X[:, edge:].contiguous()

    @cached_property
    def explicit_axes(self) -> Tensor:
        """(r, q)"""
        q = self.split[1].shape[1]
        return torch.cat([self.X.new_zeros(self.r - q, q), self.X.new_ones(q).diag()])

    @cached_property
    def gram(self) -> Tensor:
        return self.split[0] @ self.split[0].T

    def tolerance(self, subsets: Subsets, kernel: bool = False) -> Tensor:
        """(B, 1, 1) preconditioned gradient norms that leave margins right to about 0.001.

        Subsets near the whole pool differ little from each other, so they are solved more
        tightly. Large features turn a small gradient into a large margin, so they are too.
        """
        missing = np.clip(np.abs(1 - subsets.sizes / self.n) * 4, 0.01, 1)
        # An average subset's Hessian flatters a few rows, which leave most axes flat.
        few = 1 if kernel else np.clip(subsets.sizes / 50, 0.1, 1)
        base = {0: 2e-4, 2: 5e-3}.get(self.classes, 2e-3) * self.slack * min(self.weight, 1) ** 0.5
        scale = max(self.reach / 4, 1) * max(self.reach / STIFF, 1)
        return self._column(base * self.outputs_share / scale * np.sqrt(missing) * few)

    def masked(self, subsets: Subsets) -> Primal:
        counts = torch.as_tensor(subsets.matrix.toarray(), device=self.device)
        return self._primal(subsets, self.X, *self._targets(counts.to(self.dtype), self.Y))

    def gathered(self, subsets: Subsets, dtype: torch.dtype | None = None) -> Primal:
        rows, real = self.padded(subsets)
        X = self._gather(self.X, rows).to(dtype or self.dtype)
        return self._primal(subsets, X, *self.targets(rows, real.to(X)))

    def kernel(self, subsets: Subsets) -> tuple[Kernel, Tensor]:
        """The form, and the (B, s) rows that its parameters weigh."""
        rows, real = self.padded(subsets)
        if self.n <= GRAM_ROWS:
            blocks = rows.split(1 + 2**17 // rows.shape[1] ** 2)  # indices that stay in the cache
            cells = (block[:, :, None] * self.n + block[:, None] for block in blocks)
            gram = torch.cat([self._gather(self.gram.view(-1), index) for index in cells])
        else:
            X = self._gather(self.split[0], rows)
            gram = X @ X.mT
        # Rounding can make a singular Gram matrix indefinite, which would pass for convergence.
        gram.diagonal(dim1=1, dim2=2).mul_(1 + 16 * torch.finfo(self.dtype).eps)
        W, WY, held = self.targets(rows, real)
        explicit = self._gather(self.split[1], rows).mT.contiguous()
        q = explicit.shape[1]
        penalty = W.new_ones(q) if self.penalty is None else self.penalty[-q:]
        start = W.new_zeros(*WY.shape[:2], rows.shape[1] + q)
        share = self._column(subsets.sizes / self.n)
        # The implicit axes keep curvatures well above 1, so these are brought near them, not to 1.
        relief = 0.25 if self.classes == 2 else 0.6
        scale = 1 / (penalty + relief * self.weight * share * self.diagonal[-q:])
        return Kernel(W, WY, held, start, gram, explicit, penalty, scale), rows

    def _primal(
        self, subsets: Subsets, X: Tensor, W: Tensor, WY: Tensor, held: Tensor | None
    ) -> Primal:
        share = self._column(subsets.sizes / self.n)
        start = self.anchors[(share.view(-1) > 0.75).long()]
        floor = 1 if self.penalty is None or self.rotation is not None else self.penalty
        scale = 1 / (floor + self.weight * share * self.spread)
        penalty = None if self.penalty is None else self.penalty.to(X)
        start = start if held is None else centred(start, held.to(start))
        return Primal(W, WY, held, start, X, penalty, scale, self.rotation)

    def _targets(self, counts: Tensor, Y: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        W = counts[:, None] * self.weight
        WY = W * Y
        if self.classes <= 2:
            return W, WY, None
        held = (WY.sum(2, keepdim=True) > 0).to(W)
        # On two classes scikit-learn fits one logit, which is a softmax with half the weight.
        pair = 1 - 0.5 * (held.sum(1, keepdim=True) == 2)
        return W.mul_(pair), WY.mul_(pair), held

    def padded(self, subsets: Subsets) -> tuple[Tensor, Tensor]:
        rows, real = subsets.padded()
        weights = torch.as_tensor(real, dtype=self.dtype, device=self.device)
        return torch.as_tensor(rows, device=self.device), weights

    def targets(self, rows: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """A form's W, WY and `held` for padded rows."""
        return self._targets(real, self._gather(self.Y.T, rows).mT.contiguous())

    def _column(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=self.dtype, device=self.device)[:, None, None]

    @staticmethod
    def _gather(table: Tensor, index: Tensor) -> Tensor:
        if table.ndim == 1 and table.is_cpu:  # NumPy gathers single numbers twice as fast
            return torch.from_numpy(table.numpy().take(index.numpy()))
        return table.index_select(0, index.view(-1)).view(*index.shape, *table.shape[1:])

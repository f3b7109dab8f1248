"""The routines that run the stages. A stage's pattern selects the fastest one that fits it."""

from derive.inference.blocks.block import ArrayBlock
from derive.inference.stages import ByLevel, Counts, Gaussian, InTurn, Maximise, Minimise, Proportions
from derive.numeric.kernels.in_turn import InTurnKernel
from derive.numeric.kernels.joint import JointKernel
from derive.numeric.kernels.kernel import Kernel
from derive.numeric.kernels.linear.regression import RegressionKernel
from derive.numeric.kernels.linear.softmax import SoftmaxKernel
from derive.numeric.kernels.normal import GaussianKernel
from derive.numeric.kernels.separable.kernel import GroupsKernel
from derive.numeric.kernels.shares import ProportionsKernel
from derive.numeric.kernels.simplex import CountsKernel


def kernel_for(block: ArrayBlock) -> Kernel:
    match stage := block.stage:
        case InTurn():
            return InTurnKernel(block, stage)
        case Maximise():
            return JointKernel(block, stage)
        case Counts():
            return CountsKernel(block, stage)
        case Gaussian():
            return GaussianKernel(block, stage)
        case Proportions():
            return ProportionsKernel(block, stage)
        case ByLevel():
            return GroupsKernel(block, stage)
        case Minimise():
            return RegressionKernel(block, stage) if stage.part.scalar else SoftmaxKernel(block, stage)

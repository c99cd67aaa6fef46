"""Every tolerance of the solvers and their checks, with its reason. Most are relative."""

# --- What we promise

# A limit is met if it is exceeded by no more than this share of its bound's size.
LIMIT = 1e-9
# A rule is optimal if it is within this share of its value, or of its distance from perfection.
OPTIMAL = 1e-9
# On densities the gap holds the error of integration too, so it is judged against the whole range.
OPTIMAL_INTEGRATED = 1e-7
# Rates that are estimated from sample points are brought to within this much.
SAMPLED = 1e-4
# A bound on terms of both signs has at least this share of their size, which allows for rounding.
CANCELLING = 1e-4


def is_met(excess: float, size: float) -> bool:
    """The one meaning of "the limit is met". A cap of 0 has no size, so it must hold exactly."""
    return bool(excess <= LIMIT * size)


# --- Floating point

EPSILON = 2.0**-52
# The rounding of a few operations; of a sum over rows; and of differences of such sums.
LAST_DIGITS = 1e-14
SUMMED = 1e-13
DIFFERENCED = 1e-12
# Keeps a divisor or a weight from 0, and changes no other number.
TINY = 1e-300

# --- Rules

# Costs within this factor tie. It is far above rounding, so that no row's action depends on the
# rows that come with it.
TIE = 1e-10
# Rounding in the duals may widen a tie up to this, and no further.
WIDEST_TIE = 1e-6
# A priced loss that is this small beside its terms is a tie that rounding has blurred.
CANCELLED = 1e-11
# One this small is too inexact to place a threshold.
NEARLY_CANCELLED = 1e-6
# A smaller probability of an action is left by the solver's rounding.
SPECK = 1e-11

# --- Linear programs

# HiGHS's tolerances, which are absolute. It drops matrix entries below HIGHS_SMALLEST.
HIGHS_FEASIBLE = 1e-10
HIGHS_INTEGRAL = 1e-9
HIGHS_SMALLEST = 1e-12
# Numbers that differ by this factor leave HiGHS too few digits for what we promise.
EXTREME_SPAN = 1e7
# Weights that miss a sum of 1 by more are no solution.
CONVEXITY = 1e-6
# At a kink, a limit is loosened by this share to find the slope beyond it.
PRICE_STEP = 1e-7
# Cutting planes hold a limit across priors only to within LIMIT, which would blur so short a step.
RANGED_PRICE_STEP = 1e-5
# Dinkelbach's method ends by trying to beat its ratio by this share, which is just beyond OPTIMAL.
BOLDER = 5e-9

# --- Densities

# Neighbouring cells whose likelihood ratios are closer than this are merged for the LP.
FLAT = 1e-9
# In such a cell, costs that are closer than this tie.
CELL_TIE = 1e-8
# An interval with this share of the tails beside it is nearly lost in their rounding.
SLIVER = 1e-6

# --- Input

# Rounding can leave a singular covariance with a pivot of about 1e-8 of the feature's scale.
SINGULAR = 1e-7
# Probabilities may miss a sum of 1 by this much, or by the rounding that their digits show.
TYPED_SUM = 1e-6
# Scores computed in half precision miss 1 by up to this much, with no rounding to show for it.
SCORE_SUM = 5e-3
# The rounding of a probability in single precision.
SINGLE = 6e-8

# Numbers that agree to this share of their size are the same in the six digits that we print.
PRINTED = 1e-6

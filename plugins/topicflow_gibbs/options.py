"""Types and bounds of the stage options."""

from typing import Annotated, Literal

from annotated_types import Interval

import topicflow as tf

type KernelName = Literal["auto", "dense", "sparse"]
type SweepCount = tf.Count | Literal["auto"]
type ShardCount = Annotated[int, Interval(ge=1, le=1024)] | Literal["auto"]
type MaxTopicCount = Annotated[int, Interval(ge=1, le=1000)]

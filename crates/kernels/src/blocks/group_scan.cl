// A scan over one value from each work-item of a group.
//
// ACC may be any type, and the operator need not commute. For float sums each level is a left fold,
// and callers form an output as tile + (warps + (lanes + own)). The last output of a lane, warp or
// tile then has the very bits that the next one starts from: a zero changes nothing, and
// non-negative input never falls.

typedef struct {
  ACC lanes;  // over the earlier lanes of this warp
  ACC warps;  // over the earlier warps
  ACC total;  // over the group
} GroupScan;

// `lanes` needs GROUP_SIZE places and is free again on return; `warps` needs WARPS.
GroupScan group_scan(ACC own, local ACC* lanes, local ACC* warps) {
  GroupScan scan = {IDENTITY, IDENTITY, IDENTITY};
#if PTX && !ROUNDED_SUM && !LOOSE_ELEMENTS
  ACC through = own;
  UNROLL for (uint step = 1; step < 32; step *= 2) {
    const ACC earlier = from_lane(through, lane_id() - step);
    if (lane_id() >= step) through = combine(earlier, through);
  }
  through = from_lane(through, lane_id() - 1);
  if (lane_id() > 0) scan.lanes = through;
#else
  lanes[item_id()] = own;
  warp_sync();
  UNROLL_ON_PTX for (uint lane = 0; lane + 1 < WARP_SIZE; lane++) {
    const ACC earlier = lanes[warp_id() * WARP_SIZE + lane];
    if (lane < lane_id()) scan.lanes = combine(scan.lanes, earlier);
  }
#endif
  if (lane_id() == WARP_SIZE - 1) warps[warp_id()] = combine(scan.lanes, own);
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL_ON_PTX for (uint warp = 0; warp < WARPS; warp++) {
    if (warp == warp_id()) scan.warps = scan.total;
    scan.total = combine(scan.total, warps[warp]);
  }
  return scan;
}

# None of these can be switched.
CountsAndLists: true
FleetAutoscaleRequestMetaData: true
PortPolicyNone: true
PortRanges: true
SidecarContainers: true
PlayerTracking: false
ProcessorAllocator: false
ScheduledAutoscaler: false
WasmAutoscaler: false

package device

import (
	"runtime/debug"
	"slices"
	"sync"
)

// A memoryManager keeps the session slots of one physical device within a memory budget by LRU eviction. An evicted
// slot reloads from its files in the weight cache.
type memoryManager struct {
	mutex     sync.Mutex
	residents []residentSlot // the most recently used is last
}

type residentSlot struct {
	slot          *sessionSlot
	reservedBytes float64
}

// A physicalDeviceID is equal for all Device values that use the same hardware. It omits the provider: WebGPU does not
// report which GPU it uses, so it is assumed to share GPU 0 with CUDA, as in queryGPUMemoryBudgets.
type physicalDeviceID struct {
	isGPU bool
	index int
}

// memoryManagers maps each physicalDeviceID to its *memoryManager.
var memoryManagers sync.Map

// getMemoryManager returns the manager that d shares with every other Device for the same hardware.
func (d *Device) getMemoryManager() *memoryManager {
	id := physicalDeviceID{isGPU: d.IsGPU, index: d.index}
	manager, _ := memoryManagers.LoadOrStore(id, &memoryManager{})
	return manager.(*memoryManager)
}

// largeNetworkFraction is the fraction of the CPU's budget above which a network is large even if it has few weights,
// as a VAE decoder does.
const largeNetworkFraction = 0.25

// computeMemoryBudget reports whether s is subject to eviction when it needs requiredBytes, and returns the budget
// that it then shares with the other resident slots. On a GPU every slot is. On the CPU only large networks are, and
// their budget is 0: they load quickly, so only one needs to be resident.
func (s *sessionSlot) computeMemoryBudget(requiredBytes float64) (budgetBytes float64, isManaged bool) {
	deviceBudget := s.device.MemoryBudget
	if s.device.IsGPU {
		return deviceBudget, true
	}
	isLarge := deviceBudget > 0 && requiredBytes > largeNetworkFraction*deviceBudget
	return 0, s.spec.isMemoryMapped || isLarge
}

// reserveMemory evicts the least recently used idle slots until requiredBytes fits in budgetBytes.
func (m *memoryManager) reserveMemory(slot *sessionSlot, requiredBytes, budgetBytes float64) {
	m.releaseMemory(slot)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	remainingBytes := budgetBytes - requiredBytes
	for i, resident := range slices.Backward(m.residents) {
		remainingBytes -= resident.reservedBytes
		if remainingBytes >= 0 || slot.sharesGroupWith(resident.slot) {
			continue
		}
		if resident.slot.evictIfIdle() {
			m.residents = slices.Delete(m.residents, i, i+1)
		}
	}
	m.residents = append(m.residents, residentSlot{slot: slot, reservedBytes: requiredBytes})
}

// releaseMemory removes the reservation of slot, if it has one.
func (m *memoryManager) releaseMemory(slot *sessionSlot) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.residents = slices.DeleteFunc(m.residents, func(resident residentSlot) bool { return resident.slot == slot })
}

// evictIfIdle closes the sessions of s unless it is running, and reports whether it did.
func (s *sessionSlot) evictIfIdle() bool {
	if !s.mutex.TryLock() {
		return false
	}
	defer s.mutex.Unlock()
	s.closeSessions()
	return true
}

// releaseHostMemory returns freed memory to the operating system. What the previous network and the weight conversion
// freed would otherwise add to the peak.
func releaseHostMemory() {
	debug.FreeOSMemory()
	trimHeap()
}

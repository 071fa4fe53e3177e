//go:build !linux

package device

func trimHeap() {}

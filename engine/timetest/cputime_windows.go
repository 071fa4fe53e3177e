package timetest

import (
	"time"

	"golang.org/x/sys/windows"
)

func readCPUTime() time.Duration {
	var creation, exit, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(windows.CurrentProcess(), &creation, &exit, &kernel, &user); err != nil {
		panic(err)
	}
	return convertToDuration(kernel) + convertToDuration(user)
}

// convertToDuration reads a Filetime as an interval. Filetime.Nanoseconds would read it as a date.
func convertToDuration(interval windows.Filetime) time.Duration {
	tickCount := int64(interval.HighDateTime)<<32 | int64(interval.LowDateTime)
	return time.Duration(tickCount) * 100 * time.Nanosecond
}

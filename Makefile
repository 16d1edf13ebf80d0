BUILD ?= build

all:
	cmake -S . -B $(BUILD)
	cmake --build $(BUILD)

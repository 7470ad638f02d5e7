UNIT_OBJECTS += $(addprefix $(BUILD)/shim/,meter/timeline.o meter/forecast.o text.o)

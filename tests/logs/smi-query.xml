<?xml version="1.0" ?>
<nvidia_smi_log>
  <driver_version>550.54.14</driver_version>
  <gpu id="00000000:01:00.0">
    <product_name>NVIDIA L4</product_name>
    <utilization>
      <gpu_util>97 %</gpu_util>
    </utilization>
    <clocks>
      <sm_clock>600 MHz</sm_clock>
    </clocks>
    <max_clocks>
      <sm_clock>2040 MHz</sm_clock>
    </max_clocks>
  </gpu>
</nvidia_smi_log>
